// The hosts that have joined a run, and what each is doing.
import { useGet } from "../api/load";
import type { JoinedHost, JoinedHosts, Run } from "../api/types";
import { plural, sentence } from "../lib/format";
import { isLive } from "../lib/status";
import { Section, useFirst } from "./layout";
import { gpuSummary } from "./run";
import { Await } from "./states";

const tones = { working: "busy", waiting: "", left: "", lost: "is-failed" };

function HostCard({ host }: { host: JoinedHost }) {
  return (
    <article class="card device host">
      <header>
        <h3>
          {host.name} <span class="note">{gpuSummary(host.gpus) || "no GPU"}</span>
        </h3>
        <span class={`tag ${tones[host.state]}`}>{sentence(host.state)}</span>
      </header>
      <p class="note">
        {plural(host.cases, "verdict")}
        {host.state === "working" && host.current_case && `, now at ${host.current_case}`}
        {host.message && `. ${sentence(host.message)}`}
      </p>
    </article>
  );
}

function HostCards({ hosts }: { hosts: JoinedHost[] }) {
  const [shown, more] = useFirst(hosts, 12);
  return (
    <div class="cards">
      <div class="devices">
        {shown.map((host, number) => (
          <HostCard key={number} host={host} />
        ))}
      </div>
      {more}
    </div>
  );
}

export function Hosts({ run, title }: { run: Run; title: string }) {
  const loaded = useGet<JoinedHosts>(`runs/${run.id}/hosts`, {}, isLive(run));
  const attempt = loaded.data?.attempt ?? 1;
  return (
    <Section
      title={title}
      note={`Joined by the key ${run.request.join}${attempt > 1 ? `, in attempt ${attempt}` : ""}`}
    >
      <Await loaded={loaded}>{({ items }) => <HostCards hosts={items} />}</Await>
    </Section>
  );
}
