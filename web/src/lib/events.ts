// A hook for state that lives in the browser.
import { useLayoutEffect, useState } from "preact/hooks";

/** Renders again whenever the target has the event. */
export function useEvent(target: EventTarget, name: string): void {
  const [, setCount] = useState(0);
  useLayoutEffect(() => {
    const update = () => setCount((count) => count + 1);
    target.addEventListener(name, update);
    return () => target.removeEventListener(name, update);
  }, [target, name]);
}
