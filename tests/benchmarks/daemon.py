#!/usr/bin/env python3
"""Times the daemon over loopback, and prints Markdown tables.

`routes` and `load` need a filled store, to which they add runs. The others make their own. `faults` needs a GPU.
"""

import argparse
import contextlib
import http.client
import json
import os
import random
import secrets
import selectors
import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from paths import BINARY, BUILD


@dataclass
class Daemon:
    pid: int
    port: int
    folder: Path
    env: dict[str, str]
    fixture: str = "scripted_gtest"

    def send(self, method: str, route: str, body: object = None) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        headers = {"Authorization": f"Bearer {self.env['GPU_TESTD_TOKEN']}"}
        connection.request(method, f"/api/v1/{route}", None if body is None else json.dumps(body), headers)
        return connection

    def ask(self, method: str, route: str, body: object = None) -> Any:
        with contextlib.closing(self.send(method, route, body)) as connection:
            return json.load(connection.getresponse())

    def submit(self, name: str, actions: Sequence[str], **options: object) -> int:
        request = {"targets": [str(self.suite(name, actions))], "project": "benchmark", "jobs": 1, **options}
        return int(self.ask("POST", "runs", request)["id"])

    def suite(self, name: str, actions: Sequence[str]) -> Path:
        path = self.folder / name
        if not path.exists():
            path.symlink_to(BUILD / "tests/fixtures" / self.fixture)
            Path(f"{path}.script").write_text("".join(f"A.c{at}\t{action}\n" for at, action in enumerate(actions)))
        return path

    @contextlib.contextmanager
    def running(self, name: str, actions: Sequence[str]) -> Iterator[int]:
        run = self.submit(name, actions)
        while self.ask("GET", f"runs/{run}")["total"] == 0:
            time.sleep(0.01)
        yield run
        if self.ask("POST", f"runs/{run}/cancel")["status"] == 409:
            raise RuntimeError("the run ended before the measurement did")
        self.ask("GET", f"runs/{run}/end")

    def load(self, routes: Sequence[str], clients: int, seconds: float, cache: str) -> list[float]:
        """The requests, the errors, and the median and p99 in seconds."""
        command = [BUILD / "tests/http_load", self.port, clients, seconds, cache]
        words = [*map(str, command), *(f"/api/v1/{route}" for route in routes)]
        return [float(word) for word in subprocess.check_output(words, env=self.env).split()]

    def megabytes(self, field: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


@contextlib.contextmanager
def serving(store: Path | None) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "GPU_TESTD_TOKEN": secrets.token_hex(), "TMPDIR": folder}
        command = [str(BINARY), "serve", "--listen", "127.0.0.1:0", "--db", str(store or f"{folder}/results.db")]
        with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                env["GPU_TESTD_SERVER"] = process.stdout.readline().split()[-1]
                yield Daemon(process.pid, int(env["GPU_TESTD_SERVER"].rpartition(":")[2]), Path(folder), env)
            finally:
                process.terminate()


def questions(daemon: Daemon) -> dict[str, list[str]]:
    """Addresses of each route's first page, for several runs, cases and benchmarks of the largest project."""
    project = max(daemon.ask("GET", "projects")["items"], key=lambda each: each["runs"])["name"]
    scope = urlencode({"project": project})
    runs = [run["id"] for run in daemon.ask("GET", f"runs?{scope}&limit=1000")["items"]]
    runs = runs[:-1][:: max(1, len(runs) // 10)]
    cases = daemon.ask("GET", f"runs/{runs[0]}/cases?limit=1000")["items"][::100]
    benchmarks = daemon.ask("GET", f"benchmarks?{scope}&limit=10")["items"]

    def named(route: str, items: Sequence[Any]) -> list[str]:
        return [f"{route}?{scope}&{urlencode({'suite': item['suite'], 'name': item['name']})}" for item in items]

    parts = ("", "/cases", "/cases?status=failed", "/cases/7", "/failures", "/index", "/timeline")
    return {
        "runs": ["runs", f"runs?{scope}", f"runs?{scope}&status=failed"],
        **{f"runs/ID{part}": [f"runs/{run}{part}" for run in runs] for part in parts},
        "projects": ["projects"],
        "history": named("history", cases),
        **{route: [f"{route}?{scope}"] for route in ("flakiest", "slowest", "skips", "benchmarks")},
        "series": named("series", benchmarks),
        "changes": [f"changes?candidate={run}" for run in runs],
    }


def time_routes(daemon: Daemon) -> None:
    routes = questions(daemon)
    idle = {name: daemon.load(each, 1, 1.5, "no-cache") for name, each in routes.items()}
    with daemon.running("steady", ["sleep 1"] * 60_000):
        busy = {name: daemon.load(each, 1, 1.5, "no-cache") for name, each in routes.items()}
    print("| route, never from the cache | median, ms | p99, ms | p99 while a run is written, ms | errors |")
    print("|---|---|---|---|---|")
    for name in routes:
        times = " | ".join(f"{seconds * 1e3:.1f}" for seconds in (*idle[name][2:], busy[name][3]))
        print(f"| `{name}` | {times} | {idle[name][1] + busy[name][1]:.0f} |")


def time_load(daemon: Daemon) -> None:
    seconds = 5
    routes = questions(daemon)
    names = ("runs", "runs/ID", "runs/ID/cases", "runs/ID/cases/7", "runs/ID/failures", "history", "series")
    mix = [route for name in names for route in routes[name]]
    random.Random(1).shuffle(mix)
    print("| 64 clients and 100 streams | requests a second | errors | p99, ms | daemon's peak, MB |")
    print("|---|---|---|---|---|")
    with daemon.running("slow", ["sleep 1000"] * 300) as run, selectors.DefaultSelector() as selector:
        for _ in range(100):
            selector.register(daemon.send("GET", f"runs/{run}/events").sock, selectors.EVENT_READ)
        for title, chosen, cache in (
            (f"{len(mix)} addresses of {len(names)} routes", mix, "max-age=60"),
            ("the same, never from the cache", mix, "no-cache"),
            ("`runs/ID`, never from the cache", routes["runs/ID"], "no-cache"),
        ):
            requests, errors, _, p99 = daemon.load(chosen, 64, seconds, cache)
            streams: list[Any] = [key.fileobj for key, _ in selector.select(1)]
            errors += 100 - sum(b"event: case" in stream.recv(1 << 20) for stream in streams)
            peak = daemon.megabytes("VmHWM")
            print(f"| {title} | {requests / seconds:,.0f} | {errors:.0f} | {p99 * 1e3:.0f} | {peak:.0f} |")


def time_submit(daemon: Daemon) -> None:
    print("| command | median, ms | p99, ms |\n|---|---|---|")
    for words in (["submit", daemon.suite("trivial", ["pass"]).name], ["--help"]):
        times = []
        for _ in range(200):
            start = time.perf_counter()
            subprocess.run([str(BINARY), *words], cwd=daemon.folder, env=daemon.env, capture_output=True, check=True)
            times.append((time.perf_counter() - start) * 1e3)
        print(f"| `{words[0]}` | {statistics.median(times):.1f} | {statistics.quantiles(times, n=100)[-1]:.1f} |")


def soak(daemon: Daemon, children: int) -> None:
    """Runs with a child for each case, which crash and are cancelled at random. No figure should grow."""
    chance = random.Random(9)
    outcomes: Counter[str] = Counter()
    starts = daemon.folder / "starts"
    starts.touch()
    ends = ["pass"] * 12 + ["segv", "abort", "exit 1", "fail no"]
    suites = [[f"record {starts};{chance.choice(ends)}" for _ in range(25)] for _ in range(8)]

    for at, actions in enumerate(suites):
        daemon.suite(f"soak{at}", actions)

    def one_run(suite: int, cancel_after: float | None) -> None:
        run = daemon.submit(f"soak{suite}", suites[suite], isolate="case")
        if cancel_after is not None:
            time.sleep(cancel_after)
            daemon.ask("POST", f"runs/{run}/cancel")
        outcomes[daemon.ask("GET", f"runs/{run}/end")["status"]] += 1

    print("| children | descriptors | threads | resident MB | children left | files |\n|---|---|---|---|---|---|")
    for step in range(1, 6):
        while (started := starts.read_text().count("\n")) < children * step / 5:
            plans = [(chance.randrange(8), chance.choice([None, None, chance.uniform(0, 0.1)])) for _ in range(3)]
            users = [threading.Thread(target=one_run, args=plan) for plan in plans]
            for user in users:
                user.start()
            for user in users:
                user.join()
        time.sleep(0.2)
        process = Path(f"/proc/{daemon.pid}")
        threads = list(process.glob("task/*"))
        left = sum(len((thread / "children").read_text().split()) for thread in threads)
        counts = f"{started:,} | {len(list(process.glob('fd/*')))} | {len(threads)}"
        print(f"| {counts} | {daemon.megabytes('VmRSS'):.1f} | {left} | {len(list(daemon.folder.rglob('*')))} |")
    print(f"\nRuns: {dict(outcomes)}")


def faults(daemon: Daemon) -> None:
    """Eight runs at once, with 200 faults, crashes and hangs among as many cases that pass."""
    troubles = {
        **dict.fromkeys(["gpu wild", "gpu late", "gpu trap", "gpu assert", "gpu own-context-late"], "faulted"),
        "gpu c2h": "failed",
        "gpu use;segv": "crashed",
    }
    hangs = dict.fromkeys(["gpu spin;gpu use", "gpu use;ignore-term;hang"], "timed_out")
    right = {"gpu use": "passed", **troubles, **hangs}
    chance = random.Random(9)
    suites = [[*chance.choices(list(troubles), k=24), list(hangs)[at % 2], *["gpu use"] * 25] for at in range(8)]
    daemon.fixture += "_gpu"
    start = time.perf_counter()
    runs = []
    for at, actions in enumerate(suites):
        chance.shuffle(actions)
        runs.append(daemon.submit(f"faults{at}", actions, timeout_s=3, diagnose=False))
    outcomes: Counter[str] = Counter()
    for run, actions in zip(runs, suites, strict=True):
        outcomes["problems"] += len(daemon.ask("GET", f"runs/{run}/end?timeout_s=280")["problems"])
        for case in daemon.ask("GET", f"runs/{run}/cases")["items"]:
            action = actions[case["index"]]
            outcomes[case["status"] if case["status"] == right[action] else f"WRONG ({action}: {case['status']})"] += 1
    print(f"{time.perf_counter() - start:.0f} s: {dict(outcomes)}")
    print(f"Left on the card: {daemon.ask('GET', 'devices')['items'][0]['processes']} processes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["routes", "load", "submit", "soak", "faults"])
    parser.add_argument("--db", type=Path, help="the filled store")
    parser.add_argument("--children", type=int, default=10_000, help="how many `soak` starts")
    arguments = parser.parse_args()
    if arguments.what in ("routes", "load") and not arguments.db:
        parser.error(f"{arguments.what} needs --db")
    with serving(arguments.db and arguments.db.resolve()) as daemon:
        if arguments.what == "soak":
            soak(daemon, arguments.children)
        else:
            {"routes": time_routes, "load": time_load, "submit": time_submit, "faults": faults}[arguments.what](daemon)


if __name__ == "__main__":
    main()
