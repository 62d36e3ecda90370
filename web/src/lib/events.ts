// Hooks for state that lives in the browser, or that time changes.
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

/** Longer than a double click, and than a hand takes to stop. */
const settleMs = 700;

/** False for a moment after `value` has changed. A click in that moment was meant for what stood there before. */
export function useSettled(value: string): boolean {
  const [settled, setSettled] = useState(value);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setSettled(value), settleMs);
    return () => clearTimeout(timer);
  }, [value]);
  return settled === value;
}
