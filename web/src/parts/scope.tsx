// The filters that say which runs a view is about: a project, a branch and a model of GPU.
import type { Project } from "../api/types";
import { distinct } from "../lib/lists";
import { setQuery, usePlace } from "../lib/router";
import { Filter, Select } from "./controls";
import { gpuModel } from "./run";

interface Props {
  projects: Project[];
  /** Set by a view that is always about one project. */
  only?: string;
  /** What it means to choose no branch. */
  anyBranch?: string;
}

/** A filter with nothing to choose between is left out. */
export function ScopeFilters({ projects, only, anyBranch = "All branches" }: Props) {
  const { query } = usePlace();
  const project = only ?? query.project ?? "";
  const chosen = projects.filter(({ name }) => project === "" || name === project);
  const all = (list: "branches" | "gpus") => distinct(chosen.flatMap((each) => each[list])).filter(Boolean);
  const names = projects.map(({ name }) => name).filter(Boolean);
  return (
    <>
      {(names.length > 1 || query.project) && (
        <Select
          label="Project"
          value={project}
          options={only === undefined ? ["", ...names] : names}
          show={(name) => name || (only === undefined ? "All projects" : "No project")}
          onChange={(name) => setQuery({ project: name, branch: null, gpu: null, cursor: null })}
        />
      )}
      {(all("branches").length > 1 || query.branch) && (
        <Filter name="branch" label="Branch" any={anyBranch} options={all("branches")} />
      )}
      {(all("gpus").length > 1 || query.gpu) && (
        <Filter name="gpu" label="GPU" any="All GPUs" options={all("gpus")} show={gpuModel} />
      )}
    </>
  );
}
