"""Prints the demo's results, read from the API on stdin, and exits with 0 if each is the intended one."""

import json
import sys

INTENDED = {
    "Host.Passes": "passed",
    "Host.Skips": "skipped",
    "Host.FailsAnAssertion": "failed",
    "Host.Crashes": "crashed",
    "Host.DiesAsExpected": "passed",
    "Host.Hangs": "timed_out",
    "Host.PassesAfterAllThat": "passed",
    "Gpu.Passes": "passed",
    "Gpu.Traps": "faulted",
    "Gpu.StoresThroughNull": "faulted",
    "Gpu.FaultsAfterItReturns": "faulted",
    "Gpu.PassesAfterAllThat": "passed",
}


def main() -> int:
    cases = {case["name"]: case for case in json.load(sys.stdin)["items"]}
    has_gpu_suite = any(case["suite"] == "gpu_cases" for case in cases.values())
    surprises = 0
    for name, intended in INTENDED.items():
        if name.startswith("Gpu.") and not has_gpu_suite:
            continue
        case = cases.get(name, {"status": "missing", "message": ""})
        as_intended = case["status"] == ("skipped" if case["message"].startswith("no GPU") else intended)
        remark = case["message"].partition("\n")[0] if as_intended else f"SHOULD BE {intended}"
        print(f"  {case['status']:9}  {name:24}  {remark}".rstrip())
        surprises += not as_intended
    print(f"{surprises} verdicts are not the intended ones." if surprises else "Every verdict is the intended one.")
    return int(surprises > 0)


if __name__ == "__main__":
    sys.exit(main())
