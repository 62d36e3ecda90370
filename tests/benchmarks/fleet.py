#!/usr/bin/env python3
"""Measures joined runs against a real daemon on loopback.

`balance` times real hosts beside fixed shards. `kills` kills hosts and the daemon at random. `crowd` times the
assignments of simulated hosts.
"""

import argparse
import asyncio
import contextlib
import http.client
import json
import os
import random
import secrets
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from paths import BINARY, BUILD


class Site:
    """A daemon, and the processes that were started beside it."""

    def __init__(self, folder: Path, lease_s: float) -> None:
        self.folder = folder
        self.lease_s = lease_s
        self.env = {**os.environ, "GPU_TESTD_TOKEN": secrets.token_hex(), "XDG_STATE_HOME": str(folder)}
        self.started: list[subprocess.Popen[bytes]] = []
        self.port = 0
        self.daemon = self.serve()

    def start(self, *arguments: object, stdout: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
        command = [str(word) for word in (BINARY, *arguments)]
        process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=stdout, stderr=subprocess.DEVNULL)
        self.started.append(process)
        return process

    def serve(self) -> subprocess.Popen[bytes]:
        process = self.start(
            "serve", "--listen", f"127.0.0.1:{self.port}", "--lease", self.lease_s, stdout=subprocess.PIPE
        )
        assert process.stdout
        self.env["GPU_TESTD_SERVER"] = process.stdout.readline().decode().split()[-1]
        self.port = int(self.env["GPU_TESTD_SERVER"].rpartition(":")[2])
        return process

    def ask(self, route: str, body: str | None = None) -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            headers = {"Authorization": f"Bearer {self.env['GPU_TESTD_TOKEN']}"}
            connection.request("POST" if body else "GET", f"/api/v1/{route}", body, headers)
            return json.load(connection.getresponse())

    def write_suite(self, milliseconds: list[int]) -> None:
        (self.folder / "suite").symlink_to(BUILD / "tests/fixtures/scripted_gtest")
        (self.folder / "suite.script").write_text(
            "".join(f"A.c{at}\tsleep {each}\n" for at, each in enumerate(milliseconds))
        )

    def join(self, name: str) -> subprocess.Popen[bytes]:
        return self.start("run", "--join", "key", "--host-name", name, "-j1", "./suite")


@contextlib.contextmanager
def new_site(lease_s: float = 15) -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), lease_s)
        try:
            yield site
        finally:
            for process in site.started:
                process.kill()
                process.wait()


def balance(hosts: int, seed: int) -> None:
    """Efficiency is the time that the cases sleep, over the hosts times the time from first start to last exit."""
    chance = random.Random(seed)
    milliseconds = [round(chance.lognormvariate(4, 1)) for _ in range(2000)]
    ideal = sum(milliseconds) / 1000 / hosts
    with new_site() as site:
        site.write_suite(milliseconds)

        def shard(number: str) -> subprocess.Popen[bytes]:
            return site.start("run", "--db", f"{number}.db", "--shard", f"{number}/{hosts}", "-j1", "./suite")

        for name, begin in (("joined hosts", site.join), ("fixed shards", shard)):
            start = time.monotonic()
            codes = [process.wait() for process in [begin(str(number + 1)) for number in range(hosts)]]
            seconds = time.monotonic() - start
            assert codes == [0] * hosts
            print(f"seed {seed}, {hosts} {name}: {seconds:.2f} s for an ideal {ideal:.2f} s, {ideal / seconds:.1%}")


def kills(hosts: int, count: int, seed: int) -> None:
    """Whatever the daemon has shown as a verdict must be the case's verdict at the end, from the same attempt."""
    chance = random.Random(seed)
    total = count * hosts * 30
    with new_site(lease_s=1) as site:
        site.write_suite([round(chance.lognormvariate(3.5, 1)) for _ in range(total)])
        running = [site.join(f"h{number}") for number in range(hosts)]
        seen: dict[str, Any] = {}
        cursor = 0
        victims: Counter[str] = Counter()
        for number in range(hosts, hosts + count):
            time.sleep(chance.uniform(0.1, 0.7))
            run = site.ask("runs/1")
            assert run["status"] in ("queued", "running", 404), f"the run ended before the kills did: {run}"
            while cases := site.ask(f"runs/1/cases?limit=1000&cursor={cursor}").get("items"):
                cursor += len(cases)
                seen |= {case["name"]: case["attempts"] for case in cases}
            place = chance.randrange(hosts) if chance.random() < 0.7 else None
            victim = site.daemon if place is None else running[place]
            victim.kill()
            victim.wait()
            victims["the daemon" if place is None else "hosts"] += 1
            if place is None:
                site.daemon = site.serve()
            else:
                running[place] = site.join(f"h{number}")
        codes = {process.wait() for process in running}
        cases = site.ask("runs/1/export")["cases"]
        names = Counter(case["name"] for case in cases)
        changed = sum(case["attempts"] != seen.get(case["name"], case["attempts"]) for case in cases)
        print(f"seed {seed}, kills {dict(victims)}: {dict(Counter(case['status'] for case in cases))}, exits {codes}")
        print(f"{sum(each == 1 for each in names.values())} of {total} cases have exactly one verdict;", end=" ")
        lost = changed + len(seen.keys() - names.keys())
        print(f"{lost} of the {len(seen)} that were seen meanwhile are lost or changed")


async def simulated_host(site: Site, ticket: str, case_s: float) -> list[float]:
    """Returns the seconds from each bulletin that asks for a lot to the reply that has one."""
    reader, writer = await asyncio.open_connection("127.0.0.1", site.port)

    async def post(route: str, message: object) -> tuple[Any, float]:
        body = json.dumps(message).encode()
        head = f"POST /api/v1/hosts/{ticket}/{route} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
        start = time.monotonic()
        writer.write(f"{head}Authorization: Bearer {site.env['GPU_TESTD_TOKEN']}\r\n\r\n".encode() + body)
        answer = await reader.readuntil(b"\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 200"), answer
        text = await reader.readexactly(int(answer.partition(b"Content-Length: ")[2].split()[0]))
        return json.loads(text), time.monotonic() - start

    await asyncio.sleep(random.random())
    waits = []
    bulletin: dict[str, Any] = {"serial": 1}
    while not (reply := await post("bulletins", bulletin))[0]["end"]:
        answer, seconds = reply
        bulletin = {"serial": bulletin["serial"] + 1, "lot": answer["lot"]}
        if not answer["assignment"]:
            continue
        waits.append(seconds)
        spent = 0.0
        for number, case in enumerate(cases := answer["assignment"]["suites"][0]["cases"], 1):
            await asyncio.sleep(length := case_s * random.lognormvariate(-0.125, 0.5))
            attempt = {"status": "passed", "started_s": spent, "duration_s": length}
            spent += length
            results = [{"index": case["index"], "status": "passed", "attempts": [attempt]}]
            if number == len(cases):
                bulletin["results"] = results
            else:
                await post("bulletins", {**bulletin, "stance": "working", "results": results})
                bulletin["serial"] += 1
    writer.close()
    return waits


async def crowd(hosts: int, total: int, case_s: float) -> None:
    suite = {"name": "suite", "cases": [{"name": f"A.c{number}"} for number in range(total)]}
    offer = {"request": {"join": "key"}, "proposal": {"matched": total, "suites": [suite]}}
    with new_site(lease_s=120) as site:
        tickets = [secrets.token_hex() for _ in range(hosts)]
        for ticket in tickets:
            arrival = {"machine": {"host": ticket[:8], "project": "crowd"}, "listing_s": 0.3}
            site.ask(f"hosts/{ticket}/join", json.dumps({**offer, "arrival": arrival}))
        each = await asyncio.gather(*(simulated_host(site, ticket, case_s) for ticket in tickets))
        assert site.ask("runs/1")["counts"]["passed"] == total
    waits = [1000 * seconds for some in each for seconds in some]
    marks = statistics.quantiles(waits, n=100)
    print(f"{hosts} hosts, {total} cases of {case_s} s, {len(waits)} assignments:", end=" ")
    print(f"median {marks[49]:.1f} ms, p99 {marks[98]:.1f} ms, longest {max(waits):.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["balance", "kills", "crowd"])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--case-seconds", type=float, default=0.5, help="for `crowd`")
    options = parser.parse_args()
    if options.what == "balance":
        balance(8, options.seed)
    elif options.what == "kills":
        kills(8, options.kills, options.seed)
    else:
        asyncio.run(crowd(256, 10_000, options.case_seconds))


if __name__ == "__main__":
    main()
