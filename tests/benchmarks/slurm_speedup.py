"""Times a minute of sleeping cases locally, and on one and two nodes of a real Slurm on loopback. Needs root."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from paths import BINARY, BUILD

sys.path.append(str(Path(__file__).parents[1] / "end_to_end"))
from slurm_cluster import Cluster, why_unavailable  # noqa: E402


def seconds_for(folder: Path, environment: dict[str, str], *options: str) -> float:
    with tempfile.TemporaryDirectory() as fresh:
        command = [str(BINARY), "run", "--db", f"{fresh}/results.db", "-j1", *options, "./suite"]
        start = time.monotonic()
        subprocess.run(command, cwd=folder, env=os.environ | environment, stdout=subprocess.DEVNULL, check=True)
        return time.monotonic() - start


def main() -> None:
    if reason := why_unavailable():
        sys.exit(reason)
    # Slurm keeps its default scheduling, with the delays that users meet.
    with tempfile.TemporaryDirectory() as name, Cluster(scheduling="batch_sched_delay=3") as cluster:
        folder = Path(name)
        (folder / "suite").symlink_to(BUILD / "tests/fixtures/scripted_gtest")
        (folder / "suite.script").write_text("".join(f"Sleeps.c{index}\tsleep 1000\n" for index in range(60)))
        local = seconds_for(folder, {})
        one, two = (seconds_for(folder, cluster.env, "--slurm", "--slurm-tasks", tasks) for tasks in "12")
    print(f"local {local:.1f} s, one node {one:.1f} s, two nodes {two:.1f} s")
    print(f"two nodes: {local / two:.2f} times a local run, {one / two:.2f} times one node")


if __name__ == "__main__":
    main()
