// What the reader's token may do.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Session } from "./types";

export const SessionContext = createContext<Session | undefined>(undefined);

export const useMayExecute = () => useContext(SessionContext)?.scopes.includes("execute") ?? false;
