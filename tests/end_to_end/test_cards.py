"""Scheduling by what the cards really have: memory, time, number and health."""

import os
from pathlib import Path

import pytest


def apart(lab, kind, actions, count):
    """Suites of one case each, which the scheduler would like to run side by side."""
    return [lab.suite({f"S{number}.a": actions}, kind, name=f"s{number}") for number in range(count)]


def declare(lab, *suites):
    (lab.folder / "gpu-testd.toml").write_text(
        "".join(f'[[suite]]\npath = "{path}"\n{text}\n' for path, text in suites)
    )
    return "gpu-testd.toml"


def first_devices(run):
    return [run.log(name).strip().partition("=")[2] for name in run.verdicts]


@pytest.mark.parametrize(("first", "status"), [("gpu wild", "faulted"), ("gpu use", "passed")])
def test_cuda_stays_initialised_between_the_children_of_a_run_and_no_longer(lab, first, status):
    lab.fake_gpus(1)
    record = lab.folder / "initialisers"
    lab.env["FAKE_INITIALISERS"] = str(record)
    assert lab.run(lab.suite({"A.a": "segv", "A.b": "pass"})).statuses == ["crashed", "passed"]
    assert lab.run(lab.suite({"A.a": "gpu use", "A.b": "sleep 300"})).statuses == ["passed", "passed"]
    assert not record.exists()

    look = "shell until test -s initialisers%3b do sleep 0.01%3b done%3b kill -0 $(cat initialisers)"
    run = lab.run(lab.suite({"A.a": first, "A.b": look}), lab.suite({"B.a": "pass"}, name="next"))
    assert (run.statuses, run.log("A.b")) == ([status, "passed", "passed"], "status 0\n")
    (anchor,) = record.read_text().split()
    assert not Path("/proc", anchor).exists()


def test_memory_is_learned_in_a_container_too(lab):
    lab.fake_gpus(1)
    lab.env["FAKE_GPU_PID_OFFSET"] = "5000000"
    (case,) = lab.run(lab.suite({"A.a": "gpu hold 50;sleep 400"})).report["cases"]
    assert case["attempts"][0]["gpu_memory_bytes"] == 2**32


def test_cases_that_do_not_fit_together_pass_and_are_remembered(lab, card):
    suites = apart(lab, card, "gpu hold 60;sleep 700", 2)
    run = lab.run(*suites, jobs=2)
    assert (run.statuses, run.code) == (["passed", "passed"], 0)
    (loser,) = [case for case in run.report["cases"] if case["needs_card"]]
    assert run.attempts(loser["name"]) == [("first", "failed"), ("exclusive", "passed")]
    assert loser["attempts"][1]["gpu_memory_bytes"] > run.report["gpus"][0]["memory_bytes"] / 2

    run = lab.run(*suites, jobs=2)
    assert [run.attempts(name) for name in run.verdicts] == [[("first", "passed")]] * 2


def test_a_flake_beside_a_large_neighbour_still_fails(lab):
    lab.fake_gpus(1)
    large = lab.suite({"L.a": "gpu hold 60;sleep 1500"}, name="large")
    flake = lab.suite({"F.a": "gpu hold 5;sleep 700;once failed;fail no"}, name="flake")
    run = lab.run(large, flake, jobs=2)
    assert (run.statuses, run.attempts("F.a")[1]) == (["passed", "failed"], ("exclusive", "passed"))


def test_children_are_packed_by_the_memory_that_they_held(lab):
    lab.fake_gpus(1)
    suites = apart(lab, "gtest", "gpu hold 40;sleep 400", 3)
    lab.run(*suites)
    run = lab.run(*suites, jobs=3)
    assert [len(case["attempts"]) for case in run.report["cases"]] == [1, 1, 1]
    pairs = [run.overlap(f"S{one}.a", f"S{other}.a") for one, other in ((0, 1), (0, 2), (1, 2))]
    assert any(pairs)
    assert not all(pairs)


def test_the_memory_of_a_killed_case_is_waited_for(lab, card):
    lab.env["FAKE_GPU_LINGER_MS"] = "500"
    run = lab.run("--timeout", 1.5, lab.suite({"A.killed": "gpu hold 80;hang", "A.next": "gpu hold 80"}, card))
    assert (run.statuses, run.attempts("A.next")) == (["timed_out", "passed"], [("first", "passed")])


def test_a_timeout_is_confirmed_with_the_card_to_itself(lab, card):
    suites = apart(lab, card, "gpu work 600", 4)
    alone = lab.run(suites[0]).report["cases"][0]["duration_s"]
    run = lab.run("--timeout", 2 * alone, *suites, jobs=4)
    assert (run.statuses, run.code) == (["passed"] * 4, 0)
    assert [("first", "timed_out"), ("exclusive", "passed")] in [run.attempts(name) for name in run.verdicts]


def test_a_late_fault_that_other_work_holds_up_is_still_found(lab, card):
    run = lab.run("--timeout", 2, *apart(lab, card, "gpu use;sleep 700;gpu second-late", 4), jobs=4)
    assert run.statuses == ["faulted"] * 4
    assert [("first", "passed"), ("exclusive", "faulted")] in [run.attempts(name) for name in run.verdicts]


def test_a_true_lack_of_memory_and_a_true_hang_stand(lab):
    lab.fake_gpus(1)
    greedy = lab.suite({"G.a": "gpu use;sleep 100;gpu hold 200"}, name="greedy")
    stuck = lab.suite({"H.a": "gpu hold 50;hang"}, name="stuck")
    run = lab.run("--timeout", 0.5, greedy, stuck, jobs=2)
    assert run.statuses == ["failed", "timed_out"]
    assert run.attempts("H.a") == [("first", "timed_out")]


def test_declared_needs_are_met_on_eight_cards(lab):
    lab.fake_gpus(8)
    lab.env["CUDA_VISIBLE_DEVICES"] = "7,GPU-fake-2,4,5"
    suites = apart(lab, "gtest", "getenv CUDA_VISIBLE_DEVICES;sleep 400", 4)
    needs = ["gpus = 2\nexclusive = true", 'gpus = 1\nmemory = "5 GiB"', 'gpus = 1\nmemory = "5 GiB"', "gpus = 5"]
    run = lab.run(declare(lab, *zip(suites, needs, strict=True)), jobs=8)
    assert run.statuses == ["passed", "passed", "passed", "skipped"]
    assert [run.log(f"S{number}.a").split("=")[1] for number in range(3)] == ["7,GPU-fake-2\n", "4\n", "5\n"]
    assert run["S3.a"]["message"] == "it needs 5 GPUs, and this run may use 4"


def test_an_exclusive_suite_has_no_company(lab):
    lab.fake_gpus(1)
    suites = apart(lab, "gtest", "gpu use;sleep 200", 3)
    run = lab.run(declare(lab, *zip(suites, ["", "exclusive = true", ""], strict=True)), jobs=4)
    assert (run.code, run.overlap("S0.a", "S1.a"), run.overlap("S1.a", "S2.a")) == (0, False, False)


def test_mig_slices_are_cards_of_their_own(lab):
    lab.fake_gpus(2)
    lab.env["FAKE_MIG_SLICES"] = "2"
    suites = apart(lab, "gtest", "getenv CUDA_VISIBLE_DEVICES;sleep 400", 3)
    run = lab.run(declare(lab, *((suite, "gpus = 1") for suite in suites)), jobs=3)
    assert (
        [gpu["uuid"] for gpu in run.report["gpus"]]
        == first_devices(run)
        == ["GPU-fake-0", "MIG-fake-1-0", "MIG-fake-1-1"]
    )
    lab.env["CUDA_VISIBLE_DEVICES"] = "MIG-fake-1-1"
    assert set(first_devices(lab.run(*suites, jobs=3))) == {"MIG-fake-1-1"}


@pytest.mark.parametrize("actions", ["gpu use", "gpu-unchecked use;abort", "gpu-unchecked use;skip no device"])
def test_a_card_that_makes_no_context_blames_no_case(lab, actions):
    lab.fake_gpus(1)
    lab.env["FAKE_BROKEN_GPUS"] = "GPU-fake-0"
    run = lab.run(lab.suite({"A.a": actions, "A.b": actions}))
    assert (run.code, run.statuses, run.problems, run.report["status"]) == (3, ["not_run"] * 2, [], "error")
    assert "GPU 0 (Imitation 0, GPU-fake-0) is unusable: cuDevicePrimaryCtxRetain" in run.err


def test_work_moves_off_a_broken_card(lab):
    lab.fake_gpus(3)
    lab.env["FAKE_BROKEN_GPUS"] = "GPU-fake-0"
    run = lab.run(lab.suite({**{f"A.c{number}": "gpu use" for number in range(9)}, "B.a": "gpu use;fail no"}), jobs=2)
    assert (run.statuses, run.problems) == (["passed"] * 9 + ["failed"], [])
    assert 0 not in {attempt["device"] for case in run.report["cases"] for attempt in case["attempts"]}
    assert "broken card" in run["A.c0"]["notes"][0]


def test_a_failure_without_a_context_stands_on_a_sound_card(lab, card):
    assert lab.run(lab.suite({"A.a": "gpu load;fail no"}, card)).statuses == ["failed"]


def test_a_card_in_exclusive_mode_has_one_child_at_a_time(lab):
    lab.fake_gpus(1)
    lab.env["FAKE_GPU_EXCLUSIVE"] = "1"
    run = lab.run(*apart(lab, "gtest", "gpu use;sleep 100", 4), jobs=4)
    assert [run.attempts(name) for name in run.verdicts] == [[("first", "passed")]] * 4


def test_under_mps_only_the_culprit_is_blamed(lab):
    lab.fake_gpus(1)
    lab.shell("mkdir mps; touch mps/control")
    lab.env["CUDA_MPS_PIPE_DIRECTORY"] = str(lab.folder / "mps")
    culprit = lab.suite({"A.wild": "sleep 50;gpu wild", "A.next": "gpu use"})
    run = lab.run(culprit, *apart(lab, "gtest", "gpu use;sleep 150;gpu use", 2), jobs=3)
    assert (run.code, run.statuses, run.problems) == (1, ["faulted", "passed", "passed", "passed"], [])


def test_a_jetson_has_a_usable_gpu_with_the_hosts_memory(lab):
    lab.fake_gpus(1)
    lab.env["FAKE_JETSON"] = "1"
    run = lab.run("--require-gpu", lab.suite({"A.a": "gpu use"}))
    assert run.statuses == ["passed"]
    assert run.report["gpus"][0]["memory_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def test_a_required_gpu(lab):
    lab.fake_gpus(1)
    suite = lab.suite({"A.a": "pass"})
    assert lab.run("--require-gpu", suite).code == 0
    for trouble, cause in [
        ({"FAKE_BROKEN_GPUS": "GPU-fake-0"}, "is unusable"),
        ({"CUDA_VISIBLE_DEVICES": ""}, "none is visible"),
    ]:
        lab.env.update(trouble)
        run = lab.run("--require-gpu", suite)
        assert (run.code, run.statuses, cause in run.err) == (3, [], True)


def test_doctor_finds_all_well(lab, card):
    lab.use_sanitizer(real=card != "gtest")
    doctor = lab.call("doctor", "--require-gpu")
    assert doctor.code == 0, doctor.out + doctor.err
    assert all(words in doctor.out for words in ("GPU 0", "self-check good", "which loads", "Version"))


def test_doctor_finds_a_broken_card_and_a_missing_one(lab):
    lab.fake_gpus(2)
    lab.env["FAKE_BROKEN_GPUS"] = "GPU-fake-1"
    doctor = lab.call("doctor")
    assert (doctor.code, doctor.out.count("self-check good"), doctor.out.count("self-check broken")) == (3, 1, 1)
    lab.env["FAKE_GPUS"] = "0"
    assert [lab.call("doctor", *options).code for options in ([], ["--require-gpu"])] == [0, 3]


def test_a_hang_beside_an_idle_neighbour_stands(lab):
    lab.fake_gpus(1)
    idle = lab.suite({"B.idle": "gpu use;sleep 800"}, name="idle")
    run = lab.run("--timeout", 1, lab.suite({"A.race": "gpu use;once mark;hang"}), idle, jobs=2)
    assert run.attempts("A.race") == [("first", "timed_out")]


@pytest.mark.parametrize(("last", "status"), [("needs made", "passed"), ("if made;fail spoilt", "failed")])
def test_a_unit_that_was_crowded_runs_again_whole_with_its_card_to_itself(lab, last, status):
    lab.fake_gpus(1)
    large = lab.suite({"L.a": "gpu hold 70;sleep 1000"}, name="large")
    cases = {"A.a": "gpu use;sleep 400;set made", "A.big": "gpu hold 60;sleep 300", "A.c": last}
    run = lab.run(large, lab.suite(cases), jobs=2)
    assert run.statuses == ["passed", "passed", "passed", status]
    assert run.attempts("A.big") == [("first", "failed"), ("exclusive", "passed"), ("replay", "passed")]


def test_with_no_nvml_cuda_says_which_cards_there_are(lab):
    lab.fake_gpus(1)
    (lab.folder / "libnvidia-ml.so.1").unlink()
    (lab.folder / "libnvidia-ml.so.1").symlink_to(lab.folder / "libcuda.so.1")
    run = lab.run(declare(lab, (lab.suite({"A.a": "gpu wild"}), "gpus = 1")))
    assert (run.statuses, [gpu["name"] for gpu in run.report["gpus"]]) == (["faulted"], ["Imitation"])
