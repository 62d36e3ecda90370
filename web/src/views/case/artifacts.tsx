// What a case left to be kept. A file is only ever shown as a picture of a harmless type, or saved.
import type { Artifact, Property } from "../../api/types";
import { bytes } from "../../lib/format";
import { Section } from "../../parts/layout";

// SVG is not among these, since it can hold scripts.
const pictures = new Map([
  ["png", "image/png"],
  ["jpg", "image/jpeg"],
  ["jpeg", "image/jpeg"],
  ["gif", "image/gif"],
  ["webp", "image/webp"],
]);

function ArtifactRow({ artifact: { name, bytes: size, base64 } }: { artifact: Artifact }) {
  const type = pictures.get(name.toLowerCase().split(".").at(-1) ?? "");
  return (
    <li>
      <a href={`data:application/octet-stream;base64,${base64}`} download={name}>
        {name}
      </a>{" "}
      <span class="note">{bytes(size)}</span>
      {type && <img src={`data:${type};base64,${base64}`} alt={name} />}
    </li>
  );
}

export function Artifacts({ artifacts }: { artifacts: Artifact[] }) {
  return (
    artifacts.length > 0 && (
      <ul class="artifacts" aria-label="Artifacts">
        {artifacts.map((artifact, number) => (
          <ArtifactRow key={number} artifact={artifact} />
        ))}
      </ul>
    )
  );
}

export function Properties({ properties }: { properties: Property[] }) {
  return (
    properties.length > 0 && (
      <Section title="Properties">
        <dl class="card properties">
          {properties.map(({ name, value }) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ))}
        </dl>
      </Section>
    )
  );
}
