// What stands around every view: the bar at the top, and the page's own handling of links and keys.
import { render, type ComponentChildren, type VNode } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { handleShortcut } from "../lib/keys";
import { followLink, href, usePlace } from "../lib/router";
import { restoreTheme, setTheme, useTheme } from "../lib/theme";
import { Icon, Logo } from "./icon";
import { Empty } from "./states";

interface Props {
  nav?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

/** A view that fails to render leaves the rest of the page working. */
function Guarded({ children }: Props) {
  const [error, reset] = useErrorBoundary(console.error) as [unknown, () => void];
  const { path } = usePlace();
  useLayoutEffect(() => (error ? reset : undefined), [path, error]);
  return error ? <Empty icon="error" title="This view could not be shown" /> : <>{children}</>;
}

export function Frame({ nav, actions, children }: Props) {
  const other = useTheme() === "dark" ? "light" : "dark";
  return (
    <>
      <header class="top">
        <div class="page">
          <button class="skip" onClick={() => document.querySelector("main")?.focus()}>
            Skip to the content
          </button>
          <a class="brand" href={href("/")}>
            <Logo />
            gpu-testd
          </a>
          {nav}
          <div class="controls">
            <button
              class="quiet"
              aria-label={`Use the ${other} theme`}
              title={`Use the ${other} theme`}
              onClick={() => setTheme(other)}
            >
              <Icon name={other} />
            </button>
            {actions}
          </div>
        </div>
      </header>
      <main class="page" tabIndex={-1}>
        <Guarded>{children}</Guarded>
      </main>
    </>
  );
}

export function start(app: VNode): void {
  restoreTheme();
  addEventListener("click", followLink);
  addEventListener("keydown", handleShortcut);
  render(app, document.body.appendChild(document.createElement("div")));
}
