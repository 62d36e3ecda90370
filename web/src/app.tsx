// The dashboard that the daemon serves.
import { useLayoutEffect, useState } from "preact/hooks";
import { request } from "./api/client";
import { forgetAll, useGet } from "./api/load";
import { SessionContext } from "./api/session";
import type { Page, Project, Session } from "./api/types";
import { href, usePlace } from "./lib/router";
import { Frame, start } from "./parts/frame";
import { Icon } from "./parts/icon";
import { BenchmarksView } from "./views/benchmarks/list";
import { TrendView } from "./views/benchmarks/trend";
import { CompareView } from "./views/compare";
import { HealthView } from "./views/health";
import { QueueView } from "./views/queue";
import { runRoutes } from "./views/routes";
import { RunsView } from "./views/runs";
import { RefusedToken, SignInView } from "./views/sign_in";

const sections = { Runs: "/runs", Queue: "/queue", Benchmarks: "/benchmarks", Compare: "/compare", Health: "/health" };

const projectsPauseMs = 3000;

function route(path: string, projects: Project[]) {
  switch (path) {
    case "/runs":
      return <RunsView projects={projects} />;
    case "/queue":
      return <QueueView />;
    case "/benchmarks":
      return <BenchmarksView projects={projects} />;
    case "/benchmarks/trend":
      return <TrendView projects={projects} />;
    case "/compare":
      return <CompareView />;
    case "/health":
      return <HealthView projects={projects} />;
    default:
      return runRoutes(path);
  }
}

function SignedIn() {
  const place = usePlace();
  const path = place.path || "/runs";
  const session = useGet<Session>("session").data;
  const projects = useGet<Page<Project>>("projects", {}, true, projectsPauseMs).data?.items ?? [];
  const nav = (
    <nav aria-label="Sections">
      {Object.entries(sections).map(([name, to]) => (
        <a key={to} href={href(to, { project: place.query.project })} aria-current={path.startsWith(to) && "page"}>
          {name}
        </a>
      ))}
    </nav>
  );
  const signOut = () =>
    request("DELETE", "session").then(
      () => dispatchEvent(new Event("signed-out")),
      (error: Error) => alert(`You are still signed in. ${error.message}`),
    );
  const actions = session && (
    <button
      class="quiet"
      aria-label="Sign out"
      title={`Sign out (${session.name}: ${session.scopes.join(", ")})`}
      onClick={() => void signOut()}
    >
      <Icon name="leave" />
    </button>
  );
  return (
    <SessionContext.Provider value={session}>
      <Frame nav={nav} actions={actions}>
        <RefusedToken />
        {route(path, projects)}
      </Frame>
    </SessionContext.Provider>
  );
}

function App() {
  const [signedOut, setSignedOut] = useState(false);
  useLayoutEffect(() => {
    addEventListener("signed-out", () => {
      forgetAll();
      setSignedOut(true);
    });
  }, []);
  return signedOut ? (
    <Frame>
      <RefusedToken />
      <SignInView onSignedIn={() => setSignedOut(false)} />
    </Frame>
  ) : (
    <SignedIn />
  );
}

start(<App />);
