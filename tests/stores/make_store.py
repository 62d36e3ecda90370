"""Fills a store through a released gpu-testd, and saves it beside all that this release answers about it.

    make_store.py BUILD FOLDER NAME

BUILD is the release's build folder. The runs happen in FOLDER, whose path the store keeps. This writes NAME.db.xz and
NAME.json.xz here, which tests/end_to_end/test_released_stores.py opens with every later release.
"""

import json
import lzma
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

QUESTIONS = [
    ["runs"],
    ["health", "--project", "sorting"],
    ["history", "--project", "sorting", "Radix.Empty"],
    ["trend", "--project", "bench"],
    ["changes", "1", "2"],
    ["token", "list"],
]

EVERY_STATUS = {
    "Radix.Passes": "gpu hold 10;sleep 120;print raw %ff%fe bytes%0a",
    "Radix.Skips": "skip no second card",
    "Radix.Empty": "fail 41 is not 42",
    "Radix.Faults": "gpu wild",
    "Radix.Asserts": "gpu assert",
    "Radix.Crashes": "segv",
    "Radix.Hangs": "hang",
    "Pool.First": "set leaked",
    "Pool.Flakes": "once flaked;fail once",
    "Pool.Suffers": "if leaked;fail after Pool.First",
    "Broken.@setup": "fail no input",
    "Broken.NeverRuns": "pass",
    "@teardown": "fail a block leaked",
}


class Release:
    def __init__(self, build: Path) -> None:
        self.program = str(build / "driver/gpu-testd")
        self.fixtures = build / "tests/fixtures"
        Path("contexts").mkdir()
        for library in ("libcuda.so.1", "libnvidia-ml.so.1"):
            Path(library).symlink_to(self.fixtures / library)
        here = Path.cwd()
        self.environment = {
            "PATH": os.environ["PATH"],
            "XDG_STATE_HOME": str(here / "state"),
            "GPU_TESTD_DB": "results.db",
            "GPU_TESTD_SANITIZER": str(build.parent / "tests/fixtures/fake_sanitizer.py"),
            "LD_LIBRARY_PATH": str(here),
            "FAKE_CUDA": str(here / "libcuda.so.1"),
            "FAKE_GPUS": "1",
            "FAKE_GPU_STATE": str(here / "contexts"),
        }

    def suite(self, name: str, cases: dict[str, str], kind: str = "gtest") -> str:
        if not Path(name).exists():
            Path(name).symlink_to(self.fixtures / f"scripted_{kind}")
        Path(f"{name}.script").write_text("".join(f"{case}\t{actions}\n" for case, actions in cases.items()))
        return name

    def call(self, *arguments: str) -> str:
        done = subprocess.run([self.program, *arguments], env=self.environment, capture_output=True, text=True)
        if done.returncode > 1:
            sys.exit(f"{arguments}: {done.stderr}")
        return done.stdout

    def run(self, project: str, commit: str, *arguments: str) -> None:
        self.call("run", "-j1", "--project", project, "--branch", "main", "--commit", commit, *arguments)


def add_runs(release: Release) -> None:
    release.run("sorting", "c1", release.suite("sort_tests", {"Radix.Passes": "pass", "Radix.Empty": "pass"}))
    for commit in ("c2", "c3"):
        release.run("sorting", commit, "--timeout=1", "--tag=nightly", release.suite("sort_tests", EVERY_STATUS))
    for number in range(7):
        states = {"copy=1" if number < 3 else "copy=2": "pass"}
        release.run("bench", f"b{number}", release.suite("bench", states, "google_benchmarks"))
    release.suite("scan_tests", {f"Scan.Size{size}": "pass" for size in range(6)})
    for key, shards in (("whole", "12"), ("waiting", "1")):
        for shard in shards:
            options = ["--db=shards.db", f"--shard={shard}/2", f"--shard-key={key}", "--json=shard.json"]
            release.run("scan", "s1", *options, "scan_tests")
            release.call("import", "shard.json")
    Path("ctest.xml").write_text('<testsuite name="old"><testcase classname="A" name="b" time="1"/></testsuite>')
    release.call("import", "--project", "imported", "ctest.xml")


def leave_a_run_queued(release: Release, token: str) -> None:
    """One run holds the daemon's only worker until the daemon is stopped."""
    command = [release.program, "serve", "--listen", "127.0.0.1:0", "--max-runs", "1"]
    with subprocess.Popen(command, env=release.environment, stdout=subprocess.PIPE, text=True) as daemon:
        assert daemon.stdout
        url = daemon.stdout.readline().split()[-1]
        for target in (release.suite("endless", {"A.a": "pass", "A.b": "hang"}), "scan_tests"):
            body = json.dumps({"targets": [target], "project": "served", "filters": ["*"], "jobs": 2}).encode()
            headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": target}
            urllib.request.urlopen(urllib.request.Request(f"{url}/api/v1/runs", body, headers)).close()
            time.sleep(1)
        for _ in range(2):
            daemon.send_signal(signal.SIGTERM)
            time.sleep(0.5)


def main(build: str, folder: str, name: str) -> None:
    saved = Path(__file__).resolve().with_name(name)
    os.chdir(folder)
    release = Release(Path(build))
    add_runs(release)
    token = release.call("token", "create", "ci", "--scope=execute").strip()
    leave_a_run_queued(release, token)
    release.call("backup", "copy.db")

    runs = json.loads(release.call("runs", "--json", "-"))["items"]
    questions = [*QUESTIONS, *(["show", str(run["id"])] for run in runs)]
    answers = [[question, json.loads(release.call(*question, "--json", "-"))] for question in questions]
    expected = {"folder": folder, "token": token, "answers": answers}
    saved.with_suffix(".json.xz").write_bytes(lzma.compress(json.dumps(expected).encode()))
    saved.with_suffix(".db.xz").write_bytes(lzma.compress(Path("copy.db").read_bytes()))


if __name__ == "__main__":
    main(*sys.argv[1:])
