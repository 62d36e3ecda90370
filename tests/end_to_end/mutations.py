"""Sample projects with places that can be edited, for checking that --changed selects every case that then fails.

A place is written «kind:first|second|...». It starts as the first, and an edit makes it another. Each case adds up
what some functions give, and fails if that is not what it was before any edit.
"""

import re
from dataclasses import dataclass, field

PLACE = re.compile("«(\\w[\\w ]*):(.*?)»")
COPIES = 3


def numbered(text):
    """The text once for each of a few families of functions, with its number for each @ that starts no line."""
    return "".join(re.sub("(?<!\n)@", str(number), text) for number in range(COPIES))


@dataclass
class Sample:
    files: dict
    target: str
    build: str = "true"
    full_run: str = ""
    chosen: dict = field(default_factory=dict)

    def places(self):
        return [
            (name, match.start(), match[1], len(match[2].split("|")))
            for name, text in self.files.items()
            for match in PLACE.finditer(text)
        ]

    def write(self, lab):
        for name, text in self.files.items():
            path = lab.folder / name
            new = PLACE.sub(lambda m, name=name: m[2].split("|")[self.chosen.get((name, m.start()), 0)], text)
            if name == "variables":
                lab.env.update(line.split("=") for line in new.splitlines())
            elif not path.exists() or path.read_text() != new:
                path.parent.mkdir(exist_ok=True)
                path.write_text(new)
        lab.shell(self.build)

    def values(self, lab):
        """What each case gives when all run in one process, under their own tool."""
        lab.shell(f"rm -f values; VALUES=values {self.full_run}")
        return dict(line.split() for line in (lab.folder / "values").read_text().splitlines())


DATA = {
    **{f"data/{number}": "«data file:1|2|300»\n" for number in range(COPIES)},
    "variables": numbered("SAMPLE_@=«variable:1|2»\n"),
}
