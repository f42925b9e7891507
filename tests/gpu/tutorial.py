"""Reads a page of docs/tutorials as the steps that its reader takes."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Command:
    """A `$ ` line of a console block, and the output that is shown under it."""

    line: str
    shown: list[str]

    def missing_from(self, output):
        """The shown lines that were not printed, in their order. `...` stands for any text."""
        missing, at = [], 0
        for line in self.shown:
            pattern = ".*".join(re.escape(part) for part in _without_figures(line).split("..."))
            found = re.compile(f"^{pattern}$", re.MULTILINE).search(_without_figures(output), at)
            if found is None:
                missing.append(line)
            elif line.strip() not in ("", "..."):
                at = found.end()
        return missing


@dataclass
class Edit:
    """A diff block: the file, the lines that go, and those that replace them."""

    name: str
    old: str
    new: str

    def apply(self, folder):
        source = (folder / self.name).read_text()
        assert source.count(self.old) == 1, f"{self.name} should hold this once:\n{self.old}"
        (folder / self.name).write_text(source.replace(self.old, self.new))


def _without_figures(text):
    """Sizes, times and addresses differ from card to card. The number of a source line does not."""
    return re.sub(r"0x[0-9a-f]+|(?<![:\d])\d[\d.]*( ([KMGT]i)?B\b| [mµ]?s\b)?", "N", text)


def save_programs(page: Path, folder: Path):
    for link in re.findall(r"[Ss]ave\s+\[[^]]+]\(([^)]+)\)", page.read_text()):
        shutil.copy(page.parent / link, folder)


def steps(page: Path):
    for kind, body in re.findall(r"^```(console|diff)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL):
        if kind == "diff":
            heading, *lines = body.splitlines(keepends=True)
            old, new = ("".join(line[1:] for line in lines if line[0] == sign) for sign in "-+")
            yield Edit(heading.split()[1], old, new)
        else:
            for command in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                line, *shown = command.splitlines()
                yield Command(line, shown)
