// What the daemon is doing now: each GPU, and the runs that are running or waiting.
import { getAll } from "../api/client";
import { useGet, useLoad } from "../api/load";
import type { Device, Page, Run } from "../api/types";
import { useSettled } from "../lib/events";
import { bytes, count, percent } from "../lib/format";
import { href } from "../lib/router";
import { Cancel } from "../parts/actions";
import { Hosts } from "../parts/hosts";
import { Icon } from "../parts/icon";
import { Heading, Meter, Section, Table, When } from "../parts/layout";
import { gpuModel, RunLink, RunResults, RunSource, runTime } from "../parts/run";
import { Await, Empty } from "../parts/states";
import { StatusLabel } from "../parts/status";

const useQueue = () => useLoad("queue", () => getAll<Run>("queue", {}, Infinity), true);

function queueSummary(runs: Run[]): string {
  const running = runs.filter((run) => run.status === "running").length;
  return `${count(running)} running, ${count(runs.length - running)} waiting`;
}

/** A link to the queue, while anything is in it. */
export function Activity() {
  const runs = useQueue().data?.items ?? [];
  return (
    runs.length > 0 && (
      <a class="button" href={href("/queue")}>
        <span class="status is-running">
          <Icon name="running" />
        </span>
        {queueSummary(runs)}
      </a>
    )
  );
}

function Gauge({ label, share, text }: { label: string; share: number; text: string }) {
  return (
    <div class="gauge">
      <span class="note">{label}</span>
      <span>{text}</span>
      <Meter share={share} />
    </div>
  );
}

function DeviceCard({ device }: { device: Device }) {
  const { utilization, memory_used_bytes: used, memory_bytes: memory, processes } = device;
  const busy = Boolean(processes || utilization);
  return (
    <article class="card device">
      <header>
        <h3 title={device.uuid}>
          GPU {device.index} <span class="note">{gpuModel(device.name)}</span>
        </h3>
        {(processes ?? utilization) !== null && (
          <span class={`tag ${busy ? "busy" : ""}`}>{busy ? "Busy" : "Idle"}</span>
        )}
      </header>
      <Gauge
        label={processes ? `Load, from ${count(processes)} ${processes === 1 ? "process" : "processes"}` : "Load"}
        share={utilization ?? 0}
        text={utilization === null ? "unknown" : percent(utilization)}
      />
      <Gauge
        label="Memory"
        share={(used ?? 0) / (memory || 1)}
        text={`${used === null ? "" : `${bytes(used)} of `}${bytes(memory)}`}
      />
    </article>
  );
}

/** When the queue moves, another run takes this row. Its button then waits a moment before it takes clicks. */
function QueuedCancel({ run, onDone }: { run: Run; onDone: () => void }) {
  return <Cancel run={run} armed={useSettled(String(run.id))} onDone={onDone} />;
}

export function QueueView() {
  const queue = useQueue();
  const joined = queue.data?.items.filter((run) => run.request.join !== "") ?? [];
  const devices = useGet<Page<Device>>("devices", {}, true);
  return (
    <>
      <Heading title="Queue" />
      <Section title="GPUs">
        <Await loaded={devices}>
          {({ items }) =>
            items.length > 0 ? (
              <div class="devices">
                {items.map((device) => (
                  <DeviceCard key={device.uuid} device={device} />
                ))}
              </div>
            ) : (
              <Empty title="This host has no GPU">
                <p>It can still run tests that need none, and keep results that other hosts report.</p>
              </Empty>
            )
          }
        </Await>
      </Section>
      <Section title="Runs" note={queue.data?.items.length ? queueSummary(queue.data.items) : ""}>
        <Await loaded={queue}>
          {({ items }) =>
            items.length > 0 ? (
              <div class="run-table">
                <Table
                  rows={items}
                  columns={[
                    { title: "Status", style: "verdict", cell: (run) => <StatusLabel status={run.status} /> },
                    { title: "Run", style: "main", cell: (run) => <RunLink run={run} /> },
                    { title: "Source", style: "source", cell: (run) => <RunSource run={run} /> },
                    {
                      title: "Cases",
                      style: "cases",
                      cell: (run) => run.status === "running" && <RunResults run={run} />,
                    },
                    { title: "Priority", style: "number wide", cell: (run) => run.request.priority },
                    { title: "Running for", style: "number wide", cell: runTime },
                    { title: "Submitted", style: "number note when", cell: (run) => <When time={run.created_at} /> },
                    {
                      title: "Action",
                      style: "number news",
                      cell: (run) => <QueuedCancel run={run} onDone={queue.reload} />,
                    },
                  ]}
                />
              </div>
            ) : (
              <Empty title="Nothing is running or waiting">
                <p>Submitted runs appear here, in the order in which they will start.</p>
              </Empty>
            )
          }
        </Await>
      </Section>
      {joined.map((run) => (
        <Hosts key={run.id} run={run} title={`Hosts of run ${run.id}`} />
      ))}
    </>
  );
}
