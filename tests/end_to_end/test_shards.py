"""Every case goes to exactly one shard, whatever differs between hosts."""

import json

import pytest


def shards(lab, count, *arguments):
    listings = [lab.report("list", "--shard", f"{index + 1}/{count}", *arguments) for index in range(count)]
    assert [listing.code for listing in listings] == [0] * count
    return [sorted((item["suite"], item["name"]) for item in listing.report["items"]) for listing in listings]


def report(times, suite="suite"):
    return json.dumps({"cases": [{"suite": suite, "name": name, "duration_s": time} for name, time in times.items()]})


def names(parts):
    return sorted([name for _, name in part] for part in parts)


def test_shards_ignore_the_order_of_targets_and_listings_and_what_other_suites_list(lab):
    cases = [(f"A.c{index}", "pass") for index in range(7)]
    before = shards(lab, 3, lab.suite(cases, name="one"), lab.suite(cases, name="two"))
    assert sorted(sum(before, [])) == [(suite, name) for suite in ("one", "two") for name, _ in cases]
    after = shards(lab, 3, lab.suite(cases[::-1], name="two"), lab.suite(cases[:2], name="one"))
    assert [[case for case in part if case[0] == "two"] for part in before] == [
        [case for case in part if case[0] == "two"] for part in after
    ]


def test_suites_of_one_case_spread_evenly(lab):
    suites = [lab.program(f"test_{index}", "#!/bin/sh\n") for index in range(12)]
    assert [len(part) for part in shards(lab, 4, *suites)] == [3] * 4


def test_tests_that_depend_on_each_other_share_a_shard(lab):
    tests = "".join(f"add_test({name} true)\n" for name in "abcd")
    (lab.folder / "CTestTestfile.cmake").write_text(tests + "set_tests_properties(b PROPERTIES DEPENDS a)")
    assert names(shards(lab, 3, ".")) == [["a", "b"], ["c"], ["d"]]


def test_a_run_s_report_balances_shards_and_local_history_does_not(lab):
    suite = lab.suite({"A.long": "sleep 300", "A.a": "pass", "A.b": "pass", "A.c": "pass"})
    plain = shards(lab, 2, suite)
    lab.call("run", "--json", "times.json", suite)
    assert [sorted(lab.run("--shard", f"{index}/2", suite).verdicts) for index in (1, 2)] == [
        [name for _, name in part] for part in plain
    ]
    assert names(shards(lab, 2, "--durations", "times.json", suite)) == [["A.a", "A.b", "A.c"], ["A.long"]]


def test_joined_reports_count_and_new_cases_take_turns(lab):
    suite = lab.suite({f"A.{name}": "pass" for name in ("a", "b", "c", "d", "new1", "new2")})
    joined = report({"A.a": 1, "A.b": 6.0}) + "\r\n\r\n" + report({"A.a": 9, "A.c": 2, "A.d": 1}) + "\r\n"
    (lab.folder / "times.json").write_text("\ufeff" + joined + report({"A.a": 99}, "elsewhere"))
    assert names(shards(lab, 2, "--durations", "times.json", suite)) == [
        ["A.a", "A.new1"],
        ["A.b", "A.c", "A.d", "A.new2"],
    ]
    assert names(shards(lab, 2, "--durations", "times.json", "--filter", "A.[bcd]", suite)) == [["A.b"], ["A.c", "A.d"]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "No such file"),
        ("{", "parse error at line 1"),
        ("[1]", 'no "cases"'),
        (report({"A.a": -1}), "case 1 needs"),
    ],
)
def test_durations_that_cannot_be_read_are_a_wrong_call(lab, text, words):
    if text is not None:
        (lab.folder / "times.json").write_text(text)
    outcome = lab.call("run", "--shard", "1/2", "--durations", "times.json", lab.suite({"A.a": "pass"}))
    assert outcome.code == 2
    assert "cannot read the durations in times.json" in outcome.err
    assert words in outcome.err
