"""doctest suites."""


def test_every_case_gets_its_own_verdict(lab):
    cases = {"passes": "print hello", "fails": "fail no", "throws": "throw up", "crashes": "segv", "late": "gpu late"}
    run = lab.run("--timeout", 1, lab.suite({**cases, "hangs": "hang", "last": "pass"}, "doctest"))
    assert run.statuses == ["passed", "failed", "failed", "crashed", "faulted", "timed_out", "passed"]
    assert (run.log("passes"), run["fails"]["message"], run.problems) == ("hello", "no", [])
    assert run["throws"]["message"] == "unexpected exception: up"


def test_names_that_its_filter_cannot_tell_apart(lab):
    names = ["first", "a*", "ab", "same", "same", "Same", "x, y", "back\\slash", '<&">', "a?", "last"]
    actions = ["fail no" if number % 2 else "pass" for number in range(len(names))]
    run = lab.run(lab.suite(list(zip(names, actions, strict=True)), "doctest"))
    assert [case["name"] for case in run.report["cases"]] == names
    assert (run.statuses, run.problems) == (["failed" if "fail" in action else "passed" for action in actions], [])


def test_assertions_and_decorators(lab):
    run = lab.run(lab.suite({"features": ""}, "doctest"))
    assert run.verdicts == {
        "compares": "failed",
        "skipped": "skipped",
        "may fail": "passed",
        "should fail": "failed",
        "only warns": "passed",
    }
    (failure,) = run["compares"]["failures"]
    assert (failure["expression"], failure["values"]) == ("answer == 42", "41 == 42")
    assert failure["message"].endswith("with a note\nin subcase outer")
    assert failure["file"].endswith("scripted_doctest.cpp")


def test_the_users_own_selection_holds(lab):
    suite = lab.suite(
        {f"{group}{number}": "segv" if number == 1 else "pass" for group in "ab" for number in range(4)}, "doctest"
    )
    assert lab.run(suite, "--", "-tc=b*").verdicts == {"b0": "passed", "b1": "crashed", "b2": "passed", "b3": "passed"}
    assert list(lab.run(suite, "--filter", "?[03]", "--", "--first=2", "-r=console").verdicts) == ["a3", "b0", "b3"]


def test_discovered_entries_share_a_child(lab):
    suite = lab.suite({"one, two": "pass", "three": "pass", "other": "fail"}, "doctest")
    (lab.folder / "CTestTestfile.cmake").write_text(
        f'add_test("one, two" {suite} [[--test-case=one\\, two]] "")\nadd_test(three {suite} --test-case=three "")'
    )
    run = lab.run(".")
    assert (run.verdicts, len(run.children)) == ({"one, two": "passed", "three": "passed"}, 1)


def test_the_user_s_own_options_keep_their_meaning(lab):
    suite = lab.suite({"features": ""}, "doctest")
    assert lab.run(suite, "--", "-q", "--no-skip=false").verdicts["skipped"] == "skipped"
    run = lab.run("--filter", "compares", "--filter", "only warns", suite, "--", "-sc=OUTER")
    assert run.verdicts == {"compares": "failed", "only warns": "passed"}
