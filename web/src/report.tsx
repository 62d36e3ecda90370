// The report of one run, in a file of its own. driver/dashboard/report.cpp puts the API's answers into that file.
import { answerWith, ApiError } from "./api/client";
import { rowsOf } from "./api/run";
import type { Case, IndexPage, Page, Run } from "./api/types";
import { usePlace, type Query } from "./lib/router";
import { Frame, start } from "./parts/frame";
import { runRoutes } from "./views/routes";

const parsed = new Map<string, unknown>();

function embedded<Data>(name: string): Data {
  if (!parsed.has(name)) parsed.set(name, JSON.parse(document.getElementById(`data-${name}`)?.textContent ?? "null"));
  return parsed.get(name) as Data;
}

const run = embedded<Run>("run");

/** Of a case that passed and left nothing to show, the file has only its row. */
function findCase(index: number): Case | undefined {
  const whole = (name: string) => embedded<Page<Case>>(name).items.find((each) => each.index === index);
  const row = rowsOf(embedded<IndexPage>("index")).find((each) => each.index === index);
  const nothing = {
    failures: [],
    fault: null,
    measurements: [],
    notes: [],
    confirming: false,
    quarantined: false,
    benchmark: false,
    properties: [],
    runs_alone: false,
    needs_card: false,
    reproduce: "",
    cached_from_uid: "",
    deciding_attempt: 0,
    attempts: [],
  };
  return (
    whole("measured") ??
    whole("cases") ??
    (row && { ...row, ...nothing, duration_s: row.duration, message: "", cached_from: row.cachedFrom ?? null })
  );
}

function answer([part, index]: string[], { cursor, limit }: Query): unknown {
  if (part === undefined) return run;
  if (part === "cases") return index === undefined ? embedded("measured") : findCase(Number(index));
  if (part !== "index") return embedded(part);
  const all = embedded<IndexPage>("index");
  return { ...all, items: all.items.slice(Number(cursor), Number(cursor) + Number(limit)) };
}

answerWith((path, query) => {
  const [, id, ...rest] = path.split("/");
  const found = Number(id) === run.id && answer(rest, query);
  if (!found) throw new ApiError(404, "That is not in this report.");
  return found;
});

function Report() {
  return <Frame>{runRoutes(usePlace().path || `/runs/${run.id}`)}</Frame>;
}

start(<Report />);
