"""Real hosts on loopback that join one run, each from a folder of its own."""

import json
import subprocess

from harness import BINARY, PATIENCE, Outcome, wait_until

# An action that ends once the test has made the file `go`.
AWAIT_GO = "shell until test -e ../go%3b do sleep 0.02%3b done"


def meeting(*hosts):
    """An action that ends once a case has reached it on each of those hosts."""
    tests = " -a ".join(f"-e ../{host}/here" for host in hosts)
    return f"shell touch here%3b until test {tests}%3b do sleep 0.02%3b done"


class Host:
    """Its folder has its name, and the file `pid`."""

    def __init__(self, lab, name, *arguments, key="key", env=None):
        self.folder = lab.folder / name
        self.folder.mkdir(exist_ok=True)
        self.json = self.folder / "report.json"
        self.json.unlink(missing_ok=True)
        command = [BINARY, "run", "--join", key, "--host-name", name, "-j1", "--json", self.json, *map(str, arguments)]
        self.process = subprocess.Popen(
            command, cwd=self.folder, env=lab.env | (env or {}), stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        lab.started.append(self.process)
        (self.folder / "pid").write_text(str(self.process.pid))

    def finish(self):
        out, err = self.process.communicate(timeout=PATIENCE)
        done = subprocess.CompletedProcess([], self.process.returncode, out, err)
        return Outcome(done, json.loads(self.json.read_text()) if self.json.exists() else None)


def join(lab, name, cases, *options, kind="gtest", **more):
    lab.suite(cases, kind, f"{name}/suite")
    return Host(lab, name, *options, "./suite", **more)


def states(daemon, run=1):
    answer = daemon.request("GET", f"runs/{run}/hosts")
    return {host["name"]: host["state"] for host in answer.json.get("items", [])}


def await_states(daemon, **wanted):
    wait_until(lambda: wanted.items() <= states(daemon).items())


def hosts_of(case):
    return [attempt["host"] for attempt in case["attempts"]]
