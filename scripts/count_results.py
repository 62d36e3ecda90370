"""Adds up JUnit reports, and prints "N passed, N failed, N skipped". Exits with 1 unless all is well."""

import argparse
import sys
import xml.etree.ElementTree as xml
from collections import Counter
from pathlib import Path


def outcome(case: xml.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-skips", action="store_true", help="a skipped test is not well either")
    parser.add_argument("reports", nargs="+", type=Path)
    arguments = parser.parse_args()

    counts: Counter[str] = Counter()
    for report in arguments.reports:
        # A test program that wrote no report has failed.
        counts.update(map(outcome, xml.parse(report).iter("testcase")) if report.exists() else ["failed"])
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return int(counts["failed"] > 0 or counts["passed"] == 0 or (arguments.no_skips and counts["skipped"] > 0))


if __name__ == "__main__":
    sys.exit(main())
