// What a reader can do to a run: cancel it, or run again what went wrong in it.
import { useEffect, useState } from "preact/hooks";
import { asError, request } from "../api/client";
import { useGet } from "../api/load";
import { useMayExecute } from "../api/session";
import type { RerunOffer, Run } from "../api/types";
import { plural, sentence } from "../lib/format";
import { navigate, runHref } from "../lib/router";
import { Command } from "./controls";
import { Alert } from "./states";

const errorMs = 5000;

interface ActionProps {
  label: string;
  /** What to POST to. */
  path: string;
  /** False just after the button has appeared or moved, when a click was meant for another. */
  armed: boolean;
  primary?: boolean;
  onDone: (id: number) => void;
}

function Action({ label, path, armed, primary, onDone }: ActionProps) {
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});
  useEffect(() => {
    if (!state.error) return;
    const timer = setTimeout(() => setState({}), errorMs);
    return () => clearTimeout(timer);
  }, [state]);
  async function act() {
    setState({ busy: true });
    try {
      const { id } = (await request("POST", path)) as { id: number };
      setState({});
      onDone(id);
    } catch (thrown) {
      setState({ error: sentence(asError(thrown).message) });
    }
  }
  return (
    <>
      {state.error && (
        <div class="toast">
          <Alert>{state.error}</Alert>
        </div>
      )}
      {/* The second click of a double click may land on another run's button. */}
      <button
        class={primary ? "primary" : ""}
        disabled={state.busy || !armed}
        onClick={(event) => event.detail < 2 && void act()}
      >
        {label}
      </button>
    </>
  );
}

export function Cancel({ run, armed, onDone }: { run: Run; armed: boolean; onDone: () => void }) {
  const ours = run.origin === "here" || run.request.join !== "";
  return (
    useMayExecute() &&
    ours && <Action key={run.id} label="Cancel" path={`runs/${run.id}/cancel`} armed={armed} onDone={onDone} />
  );
}

const useOffer = (run: Run) => useGet<RerunOffer>(`runs/${run.id}/rerun`).data;

/** For a run that is over. */
export function Rerun({ run, armed }: { run: Run; armed: boolean }) {
  const offer = useOffer(run);
  if (!useMayExecute() || !offer || offer.refusal) return null;
  const action = (label: string, query: string, primary: boolean) => (
    <Action
      key={label}
      label={label}
      path={`runs/${run.id}/rerun${query}`}
      armed={armed}
      primary={primary}
      onDone={(id) => navigate(runHref(id))}
    />
  );
  if (offer.whole) return action("Rerun all cases", "", true);
  return (
    <>
      {offer.not_run > 0 &&
        action(`Rerun ${plural(offer.failed + offer.not_run, "case")} that did not pass`, "", offer.failed === 0)}
      {offer.failed > 0 && action("Rerun failed cases", "?only=failed", true)}
    </>
  );
}

/** A command to copy, for a run that the daemon cannot run again. */
export function RerunByHand({ run }: { run: Run }) {
  const offer = useOffer(run);
  if (!offer?.refusal || !offer.command) return null;
  return (
    <div class="cards by-hand">
      <p class="note">{sentence(offer.refusal)}. To run what went wrong again:</p>
      <Command text={offer.command} />
    </div>
  );
}
