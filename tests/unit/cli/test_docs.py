"""What can be checked of the manual without a GPU. tests/gpu/test_tutorials.py runs the tutorials' commands."""

import re

import pytest

from gpu.tutorial import Command, Edit, save_programs, steps
from harness import TESTS

ROOT = TESTS.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
TUTORIALS = [page for page in PAGES if page.parent.name == "tutorials"]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    links = [(page, *link) for page in PAGES for link in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))]
    broken = []
    for page, path, anchor in links:
        target = page.parent / (path or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{page.name}: {path}#{anchor}")
    assert links
    assert broken == []


@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorials_fix_fits_its_program(scratch, page):
    save_programs(page, scratch)
    (fix,) = [step for step in steps(page) if isinstance(step, Edit)]
    fix.apply(scratch)
    assert fix.new in (scratch / fix.name).read_text()


def test_shown_output_may_differ_in_its_figures_only():
    command = Command("", ["kept 900 MiB at a.py:10 in f", "...", "  hint: free ..."])
    assert command.missing_from("kept 1.5 GiB at a.py:10 in f\n  more\n  hint: free it\n") == []
    assert command.missing_from("kept 900 MiB at a.py:11 in f\n  hint: free it\n") == command.shown[:1]
    assert command.missing_from("  hint: free it\nkept 900 MiB at a.py:10 in f\n") == command.shown[2:]
