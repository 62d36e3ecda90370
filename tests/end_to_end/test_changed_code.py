"""--changed within code that has changed: no edit may make a case fail that was left out.

GPU_TESTD_MUTATIONS sets the number of edits of each sample, for a long run.
"""

import os
import random
import sys

import pytest
from harness import built
from native_samples import device_sample, host_sample
from python_sample import python_sample
from test_changed import cached, reasons

LONG = int(os.environ.get("GPU_TESTD_MUTATIONS", "0"))
follows_python = pytest.mark.skipif(sys.version_info < (3, 12), reason="functions are followed from Python 3.12")


def begin(lab, sample, *options):
    sample.write(lab)
    before = sample.values(lab)
    (lab.folder / "values").rename(lab.folder / "expected")
    first = lab.run("--changed", *options, sample.target, jobs=2)
    assert (first.code, len(first.statuses)) == (0, len(before)), first.out
    assert reasons(lab, *options, sample.target) == {}
    return before


def edits(sample, count, seed):
    """Each kind of place comes once before any comes twice. Later edits come with others that have stayed."""
    chance = random.Random(seed)
    by_kind = {}
    for place in sample.places():
        by_kind.setdefault(place[2].rstrip("0123456789"), []).append(place)
    for number in range(count):
        if number % len(by_kind) == 0:
            kinds = chance.sample(sorted(by_kind), len(by_kind))
        name, offset, kind, choices = chance.choice(by_kind[kinds[number % len(by_kind)]])
        stays = number >= len(by_kind) and chance.random() < 0.3
        sample.chosen = {**(sample.chosen if stays else {}), (name, offset): chance.randrange(1, choices)}
        yield kind


def check_edits(lab, sample, count, *options):
    """Returns the cases that each kind of edit selected."""
    before = begin(lab, sample, *options)
    selections = {}
    for number, kind in enumerate(edits(sample, LONG or count, seed=str(options))):
        sample.write(lab)
        now = sample.values(lab)
        (lab.folder / "values").unlink()
        failing = {name for name in before if now[name] != before[name]}
        selected = reasons(lab, *options, sample.target)
        assert failing <= selected.keys(), f"edit {number}, of a {kind}"
        selections.setdefault(kind, selected)
        # A run leaves a footprint of its own, with the passes that it carries over.
        if number % 4 == 3 or (LONG and number % 2):
            outcome = lab.run("--changed", *options, sample.target, jobs=2)
            assert {name for name, status in outcome.verdicts.items() if status != "passed"} == failing, outcome.out
    return selections


def edit(lab, sample, kind):
    name, offset, _, choices = next(place for place in sample.places() if place[2] == kind)
    sample.chosen = {(name, offset): choices - 1}
    sample.write(lab)
    return reasons(lab, sample.target)


@pytest.mark.parametrize(
    "shape", [("-O2", True), *[("-O0", False), ("-O3", False), ("-O1", True)] * bool(LONG)], ids=str
)
def test_no_edit_of_host_code_is_missed(lab, shape):
    sample = host_sample(*shape)
    check_edits(lab, sample, 8)


def test_an_edit_of_host_code_selects_only_its_users(lab):
    sample = host_sample("-O1", False)
    begin(lab, sample)
    assert edit(lab, sample, "function") == dict.fromkeys(
        ["plain0", "deep0", "threaded0"], "enters `helper0`, which changed"
    )
    assert edit(lab, sample, "lazy static") == {
        "lazy_first0": "enters `costly0`, which changed",
        "lazy_again0": "may gain by earlier work that enters `costly0`, which changed",
    }
    assert list(edit(lab, sample, "handler")) == ["caught0"]
    assert set(edit(lab, sample, "table").values()) == {"uses `sample`, which changed in its data"}
    lab.shell("strip sample")
    assert set(reasons(lab, sample.target).values()) == {"uses `sample`, which changed"}


@pytest.mark.parametrize("options", [[], *[["--split"]] * bool(LONG)], ids=str)
@follows_python
def test_no_edit_of_python_is_missed(lab, write, options):
    check_edits(lab, python_sample(), 6, *options)


@follows_python
def test_an_edit_of_python_selects_only_its_users(lab, write):
    sample = python_sample()
    begin(lab, sample)

    def selected(kind):
        return [name.partition("::test_")[2] for name in edit(lab, sample, kind)]

    assert selected("function") == ["plain0", "threaded0"]
    assert selected("cached function") == ["cached_first0", "cached_again0"]
    assert selected("memoised callback") == ["callback_first0", "callback_again0"]
    assert "wrapped_again0" in selected("memoised behind a wrapper")
    assert "built_again0" in selected("memoised constructor")
    assert selected("jit device function") == ["kernel_first0", "kernel_again0"]
    assert len(cached(lab.run("--changed", sample.target))) > 50
    assert edit(lab, sample, "module constant")["test_sample.py::test_limit"].endswith("outside its functions")


DEVICE_FLAGS = [
    "-arch=sm_90",
    "-arch=sm_90 -rdc=true -lineinfo",
    "-arch=compute_80 -compress-mode=speed",
    "-arch=sm_100",
]


@pytest.mark.parametrize("flags", DEVICE_FLAGS if LONG else DEVICE_FLAGS[:1])
def test_an_edit_of_a_kernel_selects_the_cases_that_launch_it(lab, flags):
    """A launch need not succeed to be seen, so this runs with no GPU too."""
    built("kernels/examples/checks")
    sample = device_sample(flags)
    begin(lab, sample)
    kinds = {place[2] for place in sample.places() if place[2].endswith("1")}
    for kind in sorted(kinds) if LONG else ["kernel templated1", "kernel graph1", "device function nested1"]:
        start = kind.rpartition(" ")[2]
        users = {start, f"{start}_again"} if "graph" in start else {start}
        selected = edit(lab, sample, kind)
        assert users <= selected.keys(), kind
        assert users == selected.keys() or start in ("constant1", "tabled1", "outer1"), (kind, selected)
        if start == "templated1":
            assert selected == {start: "launches `scan1<short>`, which changed"}


@pytest.mark.gpu
@pytest.mark.parametrize("flags", ["-arch=native", "-arch=native -rdc=true"])
def test_no_edit_of_a_kernel_is_missed(lab, flags):
    check_edits(lab, device_sample(flags), 8)
