"""The manual's examples, compiled or run, and its links."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BINARY, BUILD, PATIENCE, ROOT, need_dashboard
from served import Daemon

PAGES = {page.name: page for page in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")]}

# These need a cluster, a service manager, a desktop, a launcher, a terminal or the checkout,
# or start a daemon, which the test does itself.
NOT_RUN = re.compile(
    r"--slurm|--kubernetes|podman |--launcher|--preset|debug (?!--print)|sudo |xdg-open|npm |scripts/"
    r"|tests/benchmarks|GTEST_FILTER|tar xf|gpu-testd serve"
)


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


def examples(page):
    """The page's commands. test_guides.py replays those that are shown with their output."""
    steps = [re.findall(r"gpu-testd .*(?:\n +--.*)*", text) for text in blocks(page, "yaml")]
    return [*blocks(page, "sh"), *(" ".join(command.split()) for each in steps for command in each)]


@pytest.fixture
def project(lab):
    """All that the examples name."""
    lab.use_sanitizer()
    daemon = Daemon(lab)
    suite = lab.suite({"Radix.Empty": "pass"}, name="build/sort_tests")
    (suite.parent / "CTestTestfile.cmake").write_text(
        f"add_test(sort {suite})\nset_tests_properties(sort PROPERTIES LABELS gpu)\n"
    )
    for name in ("old/bench", "new/bench", "build/bench"):
        bench = lab.suite({"copy=1": "pass"}, "google_benchmarks", name)
    subprocess.run([bench, "--benchmark_out=copy_bench.json"], cwd=lab.folder, check=True, capture_output=True)
    (lab.folder / "results").mkdir()
    (lab.folder / "tests").mkdir()
    (lab.folder / "tests/test_rope.py").write_text("def test_float16(): pass")
    (lab.folder / "tests/__init__.py").touch()
    (lab.folder / "pytest.ini").write_text("[pytest]\ntestpaths = tests")
    (lab.folder / "known.xml").touch()
    git = "git init -b main && git -c user.name=test -c user.email=test@localhost commit --allow-empty -m start"
    subprocess.run(git, shell=True, cwd=lab.folder, check=True, capture_output=True)
    lab.call("run", "--junit", "ctest.xml", "build")
    for name in ("pytest.xml", "results/more.xml"):
        (lab.folder / name).write_bytes((lab.folder / "ctest.xml").read_bytes())
    lab.env.update(GPU_TESTD_TOKEN=daemon.token, DATA_KEY="key", SHA="4cd65c5", CI_NODE_INDEX="1", CI_NODE_TOTAL="4")
    lab.env.update(GITHUB_RUN_ID="1", GITHUB_RUN_ATTEMPT="1", GITHUB_JOB="test", CI_PIPELINE_ID="1")
    lab.env["PATH"] = f"{BINARY.parent}:{Path(sys.executable).parent}:{lab.env['PATH']}"
    return daemon


@pytest.mark.parametrize("page", sorted(page for page in PAGES if examples(page)))
def test_the_commands_run(lab, project, page):
    for example in examples(page):
        for command, rest in re.findall(r"\bgpu-testd (\w+) ([^#\n]*)", example):
            rest = re.sub(r"'[^']*'", "", rest.partition(" -- ")[0])
            known = re.findall(r"--[a-z-]+", lab.call(command, "--help").out)
            assert [option for option in re.findall(r" (--[a-z-]+)", f" {rest}") if option not in known] == []
        script = "\n".join(line for line in example.splitlines() if not NOT_RUN.search(line))
        if "--html" in script:
            need_dashboard()
        script = re.sub(r"https?://[\w.-]+:787\d", project.url, script)
        script = re.sub(r"(export |runs/)(42|7)\b", r"\g<1>1", script)
        done = subprocess.run(
            ["bash", "-e", "-c", script], cwd=lab.folder, env=lab.env, capture_output=True, timeout=PATIENCE
        )
        assert done.returncode == 0, (script, done.stderr)


def test_the_submission_is_accepted(lab, project):
    (text,) = blocks("api.md", "json")
    answer = project.request("POST", "runs", text.replace("/home/ci/project", str(lab.folder)))
    assert project.end(answer.json["id"])["status"] == "passed"


def test_the_settings_are_accepted(lab):
    (text,) = blocks("settings.md", "toml")
    lab.suite({"A.a": "pass"}, name="build/sort_tests")
    (lab.folder / "gpu-testd.toml").write_text(text)
    listing = lab.call("list", "--profile", "ci")
    assert listing.out == "sort_tests\tA.a\n", listing.err


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        prose = re.sub(r"^```.*?^```$|`[^`]*`", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_each_folder_uses_only_those_above_it_in_the_architecture():
    if not (ROOT / "driver").exists():
        pytest.skip("the source is not here")
    table = PAGES["architecture.md"].read_text().partition("| folder |")[2].partition("\n\n")[0]
    order = re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)
    assert sorted(order) == sorted(build.parent.name for build in ROOT.glob("driver/*/meson.build"))
    upward = [
        f"{folder}/{source.name} includes {used}/"
        for place, folder in enumerate(order)
        for source in ROOT.glob(f"driver/{folder}/*.[ch]pp")
        for used in re.findall(r'^#include "(\w+)/', source.read_text(), re.MULTILINE)
        if used in order[place + 1 :]
    ]
    assert upward == []


def test_the_code_compiles(lab):
    commands = BUILD / "compile_commands.json"
    entries = json.loads(commands.read_text()) if commands.exists() else []
    known = [entry for entry in entries if entry["file"].endswith("examples/checks.cu")]
    if not known:
        pytest.skip("this build has no CUDA compiler")
    source = Path(__file__).with_name("docs_context.cu").read_text()
    for page in PAGES:
        for number, text in enumerate(blocks(page, "cpp"), 1):
            assert f"// {page} {number}\n" in source
            source = source.replace(f"// {page} {number}\n", text)
    (lab.folder / "examples.cu").write_text(source)
    words = shlex.split(known[0]["command"])
    flags = [
        word
        for before, word in zip(words, words[1:], strict=False)
        if "-isystem" in (before, word) or word.startswith(("-I", "-std=", "-ccbin"))
    ]
    command = [words[0], *flags, "--ptx", lab.folder / "examples.cu", "-o", lab.folder / "examples.ptx"]
    done = subprocess.run(command, cwd=BUILD, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
