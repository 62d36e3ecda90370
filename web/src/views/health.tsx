// A project's health: its flakiest and slowest cases, and why cases are skipped.
import type { ComponentChildren } from "preact";
import { useGet } from "../api/load";
import type { Named, Page, Project, RankedCase, Result, Run, SkipGroup } from "../api/types";
import { count, percent, plural, seconds } from "../lib/format";
import { most } from "../lib/lists";
import { caseHref, runHref, usePlace, type Query } from "../lib/router";
import { CaseLink, Heading, Meter, Section, Table } from "../parts/layout";
import { ScopeFilters } from "../parts/scope";
import { Await, Empty } from "../parts/states";
import { StatusIcon, StatusStrip } from "../parts/status";

const recentRuns = 30;

const link = (row: Named & Result) => <CaseLink to={caseHref(row)} name={row.name} suite={row.suite} />;

interface ListProps<Item> {
  route: string;
  scope: Query;
  none: string;
  /** What to say if the list is cut. */
  cut: (shown: number) => string;
  children: (items: Item[]) => ComponentChildren;
}

function List<Item>({ route, scope, none, cut, children }: ListProps<Item>) {
  const loaded = useGet<Page<Item>>(route, { ...scope, runs: recentRuns, limit: 50 });
  return (
    <Await loaded={loaded}>
      {({ items, next }) => (
        <>
          {items.length > 0 ? children(items) : <Empty title={none} />}
          {next && <p class="note cut">{cut(items.length)}</p>}
        </>
      )}
    </Await>
  );
}

const flakiest = (rows: RankedCase[]) => (
  <Table
    rows={rows}
    first={10}
    columns={[
      { title: "Case", style: "main", cell: link },
      {
        title: "Outcomes, oldest first",
        style: "wide",
        cell: (row) => <StatusStrip all={row.statuses.toReversed()} />,
      },
      { title: "Flaked", style: "number note", cell: (row) => `${count(row.flakes)} of ${count(row.runs)}` },
      { title: "Rate", style: "number", cell: (row) => <b>{percent(row.flake_rate)}</b> },
    ]}
  />
);

const slowest = (rows: RankedCase[]) => (
  <Table
    rows={rows}
    first={10}
    columns={[
      { title: "Case", style: "main", cell: link },
      {
        title: "Against the slowest",
        style: "wide",
        cell: (row) => <Meter share={row.own_s / (most(rows.map((each) => each.own_s)) || 1)} />,
      },
      { title: "Longest", style: "number note", cell: (row) => seconds(row.longest_s) },
      rows.some((row) => row.own_s < row.duration_s) && {
        title: "Without CUDA's start",
        style: "number note wide",
        cell: (row) => row.own_s < row.duration_s && `about ${seconds(row.own_s)}`,
      },
      { title: "Median", style: "number", cell: (row) => <b>{seconds(row.duration_s)}</b> },
    ]}
  />
);

const skips = (groups: SkipGroup[]) => (
  <div class="cards">
    {groups.map(({ reason, count: size, cases }) => (
      <article key={reason} class="card cause is-skipped">
        <header>
          <StatusIcon status="skipped" />
          <h3>{reason || "No reason was given"}</h3>
          <span class="controls note">{plural(size, "case")}</span>
        </header>
        <ul>
          {cases.map((each) => (
            <li key={each.index}>{link(each)}</li>
          ))}
        </ul>
        {cases[0] && size > cases.length && (
          <a class="more" href={runHref(cases[0].run, { status: "skipped" })}>
            And {count(size - cases.length)} more
          </a>
        )}
      </article>
    ))}
  </div>
);

export function HealthView({ projects }: { projects: Project[] }) {
  const { project = projects[0]?.name, branch, gpu } = usePlace().query;
  const scope = { project, branch, gpu };
  const any = useGet<Page<Run>>("runs", { ...scope, limit: 1 });
  return (
    <>
      <Heading title="Health" note={`The latest finished runs${project ? ` of ${project}` : ""}, up to ${recentRuns}`}>
        <ScopeFilters projects={projects} only={project ?? ""} />
      </Heading>
      <Await loaded={any}>
        {({ items }) => (items.length > 0 ? <Lists scope={scope} /> : <Empty title="There is no run to judge by" />)}
      </Await>
    </>
  );
}

function Lists({ scope }: { scope: Query }) {
  return (
    <>
      <Section title="Flakiest cases">
        <List
          route="flakiest"
          scope={scope}
          none="No case has been flaky in these runs"
          cut={(shown) => `More than these ${shown} have been flaky.`}
        >
          {flakiest}
        </List>
      </Section>
      <Section title="Slowest cases">
        <List
          route="slowest"
          scope={scope}
          none="These runs have timed no case"
          cut={(shown) => `Only the ${shown} slowest are listed.`}
        >
          {slowest}
        </List>
      </Section>
      <Section title="Skips by reason" note="In each suite's latest whole run">
        <List
          route="skips"
          scope={scope}
          none="No case was skipped there"
          cut={(shown) => `There are more reasons than these ${shown}.`}
        >
          {skips}
        </List>
      </Section>
    </>
  );
}
