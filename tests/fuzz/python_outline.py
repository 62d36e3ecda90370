"""Fuzzes the outline of Python source, which libFuzzer cannot reach since Python makes it.

    tests/fuzz/python_outline.py SECONDS FOLDER

It edits modules of the standard library at random. The outline must refuse each source as its caller expects, or else
show every edit that changes the syntax tree. A source that breaks this rule is left in FOLDER.
"""

import ast
import contextlib
import random
import runpy
import sys
import time
import warnings
from pathlib import Path

OUTLINE = runpy.run_path(str(Path(__file__).resolve().parents[2] / "driver/gpu_testd_pytest/outline.py"))["outline"]
PIECES: list[str] = [
    *"\n\r\f\t\v\\;:,#'\"()@*1 \u00e9\u2028",
    *(
        "\\\n",
        "; x = 1",
        "async ",
        "yield ",
        "lambda: ",
        "[T]",
        "\n@(\n  f\n)\n",
        "\ndef f(): 'a'; g()\n",
        "\nclass A: ",
    ),
]


def edited(source: str, dice: random.Random) -> str:
    place = dice.randrange(len(source) + 1)
    if dice.random() < 0.5:
        place = source.rfind("\n", 0, place) + dice.randrange(2)
    return source[:place] + dice.choice([*PIECES, ""]) + source[place + dice.choice([0, 0, 1, 4]) :]


def view_of(source: str, path: Path) -> tuple[str, object] | None:
    """Its tree and its outline, or nothing if it is no Python."""
    path.write_bytes(source.encode())
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        outline = OUTLINE(str(path))
        parts = [(each["name"], each["text"]) for each in outline["functions"]]
        return ast.dump(ast.parse(path.read_bytes())), (outline["rest"], parts)
    return None


def main() -> None:
    warnings.simplefilter("ignore")
    deadline = time.monotonic() + float(sys.argv[1])
    before, after = (Path(sys.argv[2]) / name for name in ("before.py", "after.py"))
    small = [path for path in sorted(Path(ast.__file__).parent.glob("*/*.py")) if path.stat().st_size < 1000]
    modules = [path for path in small if b"def " in path.read_bytes()]
    dice = random.Random(1)
    tried = 0
    while time.monotonic() < deadline:
        source = dice.choice(modules).read_text(errors="replace")
        view = view_of(source, before)
        for _ in range(200 if view else 0):
            tried += 1
            other = edited(source, dice)
            if not view or not (other_view := view_of(other, after)):
                continue
            if view[0] != other_view[0] and view[1] == other_view[1]:
                sys.exit(f"{before} and {after} differ, and have one outline")
            source, view = other, other_view
            after.replace(before)
    print(f"Done {tried} runs")


if __name__ == "__main__":
    main()
