// Filters, which keep their values in the URL, and other things to press.
import { useEffect, useRef, useState } from "preact/hooks";
import { distinct } from "../lib/lists";
import { setQuery, usePlace } from "../lib/router";
import { Icon } from "./icon";

/** Browsers limit how often the URL may change, so it follows a moment behind the keys. */
const settleMs = 120;

export function SearchBox({ name = "q", label }: { name?: string; label: string }) {
  const value = usePlace().query[name] ?? "";
  const [typed, setTyped] = useState<string>();
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      setQuery({ [name]: typed, cursor: null });
      setTyped(undefined);
    }, settleMs);
    return () => clearTimeout(timer);
  }, [typed]);
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        spellcheck={false}
        value={typed ?? value}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      <kbd aria-hidden="true">/</kbd>
    </label>
  );
}

interface SelectProps {
  label: string;
  value: string;
  options: string[];
  show?: (option: string) => string;
  onChange: (value: string) => void;
}

export function Select({ label, value, options, show = (option) => option, onChange }: SelectProps) {
  return (
    <select
      aria-label={label}
      title={`${label}: ${show(value)}`}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {distinct([...options, value]).map((option) => (
        <option key={option} value={option}>
          {show(option)}
        </option>
      ))}
    </select>
  );
}

/** Chooses the parameter `name`. `any` is the label for choosing none. */
export function Filter({
  name,
  label,
  any,
  options,
  show,
}: Omit<SelectProps, "value" | "onChange"> & { name: string; any: string }) {
  return (
    <Select
      label={label}
      value={usePlace().query[name] ?? ""}
      options={["", ...options]}
      show={(option) => (option === "" ? any : (show?.(option) ?? option))}
      onChange={(value) => setQuery({ [name]: value, cursor: null })}
    />
  );
}

/** A shell command. Where the clipboard is closed to the page, the button selects the command instead. */
export function Command({ text }: { text: string }) {
  const code = useRef<HTMLElement>(null);
  const [done, setDone] = useState("");
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setDone("Copied");
    } catch {
      if (code.current) getSelection()?.selectAllChildren(code.current);
      setDone("Selected");
    }
  }
  return (
    <div class="command">
      <code ref={code}>
        {text.split(/(?<= )(-[-\w]+)/).map((part, place) => (place % 2 ? <span key={place}>{part}</span> : part))}
      </code>
      <button onClick={() => void copy()} onBlur={() => setDone("")} aria-live="polite">
        <Icon name={done ? "passed" : "copy"} />
        {done || "Copy"}
      </button>
    </div>
  );
}
