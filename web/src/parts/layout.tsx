// The pieces that every view is made of: headings, sections, facts and tables.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ago, count, dateTime, shortCommit } from "../lib/format";
import { Icon } from "./icon";

interface Parent {
  children?: ComponentChildren;
}

interface HeadingProps extends Parent {
  title: string;
  /** Links to the views above this one. */
  trail?: [label: string, to: string][];
  badge?: ComponentChildren;
  note?: ComponentChildren;
}

/** It also names the browser's tab. Its children are the view's actions. */
export function Heading({ title, trail = [], badge, note, children }: HeadingProps) {
  useEffect(() => {
    document.title = `${title} · gpu-testd`;
  }, [title]);
  return (
    <div class="heading">
      <div>
        {trail.length > 0 && (
          <nav class="trail" aria-label="Breadcrumbs">
            {trail.map(([label, to]) => (
              <span key={to}>
                <a href={to}>{label}</a>
                <Icon name="chevron" />
              </span>
            ))}
          </nav>
        )}
        <div class="title">
          <h1>{title}</h1>
          {badge}
        </div>
        {note && <p class="note">{note}</p>}
      </div>
      {children && <div class="controls">{children}</div>}
    </div>
  );
}

interface SectionProps extends Parent {
  title: string;
  note?: ComponentChildren;
  actions?: ComponentChildren;
}

export function Section({ title, note, actions, children }: SectionProps) {
  return (
    <section>
      <div class="section-head">
        <h2>{title}</h2>
        {note && <span class="note">{note}</span>}
        {actions && <div class="controls">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

/** Facts that have no value are left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          Boolean(value) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export interface Column<Row> {
  title: string;
  /** "main" takes the width that is left, "number" aligns right, and "wide" needs a wide window. */
  style?: string;
  cell: (row: Row) => ComponentChildren;
}

/** The first rows, and a button that shows more. */
export function useFirst<Row>(rows: Row[], first: number): [Row[], VNode | false] {
  const [shown, setShown] = useState(first);
  const more = Math.min(rows.length - shown, 200);
  const button = more > 0 && (
    <button class="more" onClick={() => setShown(shown + more)}>
      Show {count(more)} more{shown + more < rows.length && ` of ${count(rows.length - shown)}`}
    </button>
  );
  return [rows.slice(0, shown), button];
}

export function Table<Row>({
  rows,
  columns,
  first = 100,
}: {
  rows: Row[];
  columns: (Column<Row> | false)[];
  first?: number;
}) {
  const [shown, more] = useFirst(rows, first);
  const given = columns.filter((column) => column !== false);
  return (
    <div class="card table">
      <table>
        <thead>
          <tr>
            {given.map(({ title, style }) => (
              <th key={title} class={style}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((row, place) => (
            <tr key={place}>
              {given.map(({ title, style, cell }) => (
                <td key={title} class={style}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </div>
  );
}

/** A case's name, which makes its whole row a link, and its suite. */
export function CaseLink({ to, name, suite }: { to: string; name: string; suite?: string }) {
  return (
    <span class="case-link">
      <a class="row-link" href={to} title={name}>
        {name}
      </a>
      {suite && <span class="suite wide">{suite}</span>}
    </span>
  );
}

export function When({ time }: { time: string }) {
  return (
    <time dateTime={time} title={dateTime(time)}>
      {ago(time)}
    </time>
  );
}

export function Commit({ commit, modified }: { commit: string; modified?: boolean }) {
  return (
    <code title={modified ? `${commit}, with uncommitted changes` : commit}>
      {shortCommit(commit)}
      {modified && "+"}
    </code>
  );
}

/** A length beside a figure that is also given as text. */
export function Meter({ share }: { share: number }) {
  return (
    <span class="meter" aria-hidden="true">
      <i style={{ width: `${share * 100}%` }} />
    </span>
  );
}
