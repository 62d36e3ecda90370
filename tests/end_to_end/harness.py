"""Runs the real gpu-testd, in a folder and with a store of its own, on scripted suites."""

import fnmatch
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPU_TESTD_BUILD", ROOT / "build")).resolve()
BINARY = Path(os.environ.get("GPU_TESTD_BINARY", BUILD / "driver/gpu-testd")).resolve()
FIXTURES = BUILD / "tests/fixtures"
PATIENCE = 120


def built(path):
    """A program of the build. Only what the build says that it left out may be missing."""
    if not (BUILD / path).exists():
        for line in (BUILD / "tests/left_out.txt").read_text().splitlines():
            pattern, _, reason = line.partition(" ")
            if fnmatch.fnmatch(path, pattern):
                pytest.skip(f"{path} was not built: {reason}")
        pytest.fail(f"{path} is missing from the build")
    return BUILD / path


def need_dashboard():
    built("driver/dashboard/assets.cpp")


def python_of(environment):
    """The interpreter of one of the set-up's environments. With the system's packages there is only one."""
    path = ROOT / ".env" / environment / "bin/python"
    return path if path.exists() and Path(sys.executable).is_relative_to(ROOT / ".env") else Path(sys.executable)


def environment(name):
    """The folder of one of the set-up's environments. The test skips if the set-up is of another kind."""
    if not Path(sys.executable).is_relative_to(ROOT / ".env"):
        pytest.skip(f"{name} comes with the conda route")
    assert (ROOT / ".env" / name).exists(), f"scripts/test creates .env/{name}"
    return ROOT / ".env" / name


def fixture(name):
    return built(f"tests/fixtures/{name}")


def escape(text):
    """Text or bytes as a script spells them."""
    raw = text.encode() if isinstance(text, str) else text
    return "".join(chr(byte) if 32 <= byte < 127 and chr(byte) not in "%;@" else f"%{byte:02x}" for byte in raw)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def process_state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return None


def is_alive(pid):
    return process_state(pid) not in (None, "Z")


class Outcome:
    """A finished command, and the JSON report that it wrote."""

    def __init__(self, process, report):
        self.code = process.returncode
        self.out = process.stdout.decode()
        self.err = process.stderr.decode()
        self.report = report

    @property
    def statuses(self):
        return [case["status"] for case in self.report["cases"]]

    @property
    def verdicts(self):
        return {case["name"]: case["status"] for case in self.report["cases"]}

    @property
    def problems(self):
        return [problem["kind"] for problem in self.report["problems"]]

    @property
    def children(self):
        return {attempt["child"] for case in self.report["cases"] for attempt in case["attempts"]}

    def __getitem__(self, name):
        (case,) = [case for case in self.report["cases"] if case["name"] == name]
        return case

    def overlap(self, one, other):
        """Whether the first attempts of two cases ran at the same time."""
        first, second = sorted((self[name]["attempts"][0] for name in (one, other)), key=lambda a: a["started_s"])
        return second["started_s"] < first["started_s"] + first["duration_s"]

    def log(self, name):
        return self[name]["attempts"][self[name]["deciding_attempt"]]["log"]

    def attempts(self, name):
        return [(attempt["purpose"], attempt["status"]) for attempt in self[name]["attempts"]]


class Lab:
    def __init__(self, folder):
        self.folder = folder
        self.store = folder / "state/gpu-testd/results.db"
        foreign = ("GTEST_", "GPU_TESTD_", "GITHUB_", "CI_COMMIT_", "PYTEST_")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        self.env["GPU_TESTD_SANITIZER"] = ""
        self.env.update(XDG_STATE_HOME=str(folder / "state"), FAKE_CUDA=str(FIXTURES / "libcuda.so.1"))
        self.env["GPU_TESTD_LOCKS"] = str(folder)
        self.env["CMAKE_GENERATOR"] = "Ninja"  # The set-up installs no make.
        self.started = []

    def suite(self, cases, kind="gtest", name="suite"):
        """A scripted suite. `cases` maps names to actions, or lists such pairs."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.symlink_to(fixture(f"scripted_{kind}"))
        pairs = cases.items() if isinstance(cases, dict) else cases
        lines = [f"{key if '@' in str(key) else escape(key)}\t{actions}\n" for key, actions in pairs]
        Path(f"{path}.script").write_text("".join(lines))
        return path

    def discovered(self, cases, kind="gtest", name="suite", properties=""):
        """A build folder with a test for each case of a scripted suite, as a framework's discovery makes them."""
        path = self.suite(cases, kind, f"{name}-build/{name}")
        option = {"gtest": "--gtest_filter=", "catch2": "", "doctest": "--test-case="}[kind.partition("_")[0]]
        lines = [
            f"add_test([=[{case}]=] [=[{path}]=] [=[{option}{case}]=])\n"
            f"set_tests_properties([=[{case}]=] PROPERTIES WORKING_DIRECTORY [=[{self.folder}]=] {properties})\n"
            for case in cases
            if "@" not in case
        ]
        (path.parent / "CTestTestfile.cmake").write_text("".join(lines))
        return path.parent

    def program(self, name, text):
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o755)
        return path

    def shell(self, command):
        done = subprocess.run(command, shell=True, cwd=self.folder, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def fake_gpus(self, count):
        for library in ("libnvidia-ml.so.1", "libcuda.so.1"):
            (self.folder / library).symlink_to(FIXTURES / library)
        (self.folder / "contexts").mkdir()
        self.env.update(LD_LIBRARY_PATH=str(self.folder), FAKE_GPUS=str(count))
        self.env["FAKE_GPU_STATE"] = str(self.folder / "contexts")
        self.env.pop("CUDA_VISIBLE_DEVICES", None)

    def use_sanitizer(self, real=False):
        if real:
            del self.env["GPU_TESTD_SANITIZER"]
        else:
            self.env["GPU_TESTD_SANITIZER"] = str(ROOT / "tests/fixtures/fake_sanitizer.py")

    def raw(self, *arguments, **options):
        command = [BINARY, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, timeout=PATIENCE, **options)

    def call(self, *arguments, **options):
        return Outcome(self.raw(*arguments, **options), None)

    def report(self, command, *arguments, **options):
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        process = self.raw(command, "--json", report, *arguments, **options)
        return Outcome(process, json.loads(report.read_text()) if report.exists() else None)

    def run(self, *arguments, jobs=1, **options):
        return self.report("run", "-j", jobs, *arguments, **options)

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        process = subprocess.Popen([BINARY, *map(str, arguments)], cwd=self.folder, env=self.env, **options)
        self.started.append(process)
        return process

    def pids(self, file="pids"):
        """What the actions `record` and `escape` have written."""
        path = self.folder / file
        return [int(line) for line in path.read_text().split()] if path.exists() else []

    def close(self):
        for process in self.started:
            with process:
                process.kill()
