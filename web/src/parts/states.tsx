// What a view shows in place of data: while it loads, when there is none, and when it cannot be had.
import type { ComponentChildren } from "preact";
import type { Loaded } from "../api/load";
import { sentence } from "../lib/format";
import { Icon, type IconName } from "./icon";

export function Empty({
  icon = "empty",
  title,
  children,
}: {
  icon?: IconName;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <p class="empty-title">{title}</p>
      {children}
    </div>
  );
}

export function Alert({ children }: { children: ComponentChildren }) {
  return (
    <p class="alert" role="alert">
      <Icon name="error" />
      <span>{children}</span>
    </p>
  );
}

/** Data that could not be brought up to date stays, under a warning. */
export function Await<Data>({
  loaded,
  children,
}: {
  loaded: Loaded<Data>;
  children: (data: Data) => ComponentChildren;
}) {
  const { data, error, reload } = loaded;
  if (data !== undefined) {
    return (
      <>
        {error && <Alert>{sentence(error.message)} This is what was last known.</Alert>}
        {children(data)}
      </>
    );
  }
  if (!error) {
    return (
      <div class="empty loading" role="status">
        <Icon name="running" /> Loading…
      </div>
    );
  }
  return (
    <div role="alert">
      <Empty icon="error" title={error.status === 404 ? "Not found" : "This could not be loaded"}>
        <p>{sentence(error.message)}</p>
        {error.status !== 404 && <button onClick={reload}>Try again</button>}
      </Empty>
    </div>
  );
}
