// The views that the daemon and a report have in common.
import { href } from "../lib/router";
import { Heading } from "../parts/layout";
import { Empty } from "../parts/states";
import { CaseView } from "./case/case";
import { RunView } from "./run/run";

export function runRoutes(path: string) {
  const [, id, tab, index] = /^\/runs\/(\d+)(?:\/(timeline|benchmarks)|\/cases\/(\d+))?$/.exec(path) ?? [];
  if (id) return index ? <CaseView id={id} index={index} /> : <RunView id={id} tab={tab} />;
  return (
    <>
      <Heading title="Not found" />
      <Empty icon="search" title="There is no page at this address">
        <a href={href("/")}>Go to the start</a>
      </Empty>
    </>
  );
}
