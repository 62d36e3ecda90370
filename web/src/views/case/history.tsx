// A case in other runs: a strip of its outcomes, and a chart of its duration.
import { useGet } from "../../api/load";
import type { Case, History, Outcome, Result, Run } from "../../api/types";
import { ago, count, percent, plural, revisionLabel, seconds } from "../../lib/format";
import { caseHref, navigate, setQuery, usePlace } from "../../lib/router";
import { Chart } from "../../parts/chart";
import { Select } from "../../parts/controls";
import { Icon } from "../../parts/icon";
import { Facts, Section } from "../../parts/layout";
import { gpuModel } from "../../parts/run";
import { Await } from "../../parts/states";
import { StatusLabel, statusWord } from "../../parts/status";

const mostOutcomes = 42;

function Strip({ outcomes, here }: { outcomes: Outcome[]; here: Result }) {
  const severalModels = outcomes.some((each) => each.gpu !== outcomes[0]?.gpu);
  return (
    <div class="strip">
      {outcomes.map((outcome) => {
        const label = [
          `${statusWord(outcome.status)} in run ${outcome.run}`,
          outcome.branch,
          outcome.commit && revisionLabel(outcome),
          severalModels && gpuModel(outcome.gpu),
          ago(outcome.created_at),
        ]
          .filter(Boolean)
          .join(", ");
        return (
          <a
            key={outcome.run}
            class={`cell is-${outcome.status}`}
            href={caseHref(outcome)}
            title={label}
            aria-label={label}
            aria-current={outcome.run === here.run}
          >
            <Icon name={outcome.status} />
          </a>
        );
      })}
    </div>
  );
}

function Durations({ outcomes }: { outcomes: Outcome[] }) {
  return (
    <Chart
      label="The duration in each run"
      height={150}
      plot={{
        x: outcomes.map((_, place) => place),
        labels: outcomes.map(({ run }) => `#${run}`),
        lines: [{ values: outcomes.map((each) => each.duration_s) }],
        unit: "s",
        fromZero: true,
      }}
      onPick={(place) => outcomes[place] && navigate(caseHref(outcomes[place]))}
      tip={(place) =>
        outcomes[place] && (
          <>
            <b>{seconds(outcomes[place].duration_s)}</b>
            <span>Run {outcomes[place].run}</span>
            <StatusLabel status={outcomes[place].status} />
          </>
        )
      }
    />
  );
}

function Past({ history, here }: { history: History; here: Result }) {
  const outcomes = history.items.toReversed();
  const timed = outcomes.filter(({ status, duration_s }) => status !== "skipped" && duration_s > 0);
  return (
    <div class="card padded">
      <div>
        <h3>
          Outcomes{" "}
          <span class="note">
            in {plural(outcomes.length, "run")}
            {history.has_newer ? " around this one" : history.next && ", the latest"}, oldest first
          </span>
        </h3>
        <Strip outcomes={outcomes} here={here} />
      </div>
      {history.runs > 0 && (
        <Facts
          facts={{
            "Went wrong": `${count(history.failures)} of ${count(history.runs)}`,
            "Flake rate": percent(history.flake_rate),
            Median: history.duration_s > 0 && seconds(history.duration_s),
          }}
        />
      )}
      {timed.length > 1 && (
        <div>
          <h3>Duration</h3>
          <Durations outcomes={timed} />
        </div>
      )}
    </div>
  );
}

export function CaseHistory({ run, result: { suite, name, index } }: { run: Run; result: Case }) {
  const branch = usePlace().query.branch ?? "";
  const loaded = useGet<History>("history", {
    project: run.project,
    suite,
    name,
    branch,
    around: run.id,
    limit: mostOutcomes,
  });
  const choice = (
    <Select
      label="Branch"
      value={branch}
      options={["", run.branch]}
      show={(each) => each || "All branches"}
      onChange={(each) => setQuery({ branch: each })}
    />
  );
  return (
    <Section title="History" actions={run.branch && choice}>
      <Await loaded={loaded}>{(history) => <Past history={history} here={{ run: run.id, index }} />}</Await>
    </Section>
  );
}
