"""One test for each case in cases/, made from the `//!` lines above it."""

import re
from dataclasses import dataclass, field

import pytest

from harness import PROGRAMS, places, program, settings, words_of

SEVERITIES = ("error", "warning", "note")
ABOUT_A_FINDING = ("kernel", "says", "lacks", "count", "certain", "related")
ABOUT_A_CASE = ("options", "simulator", "totals", "allows", "status", "changes", "alone", "driven", "watched")
# These mark no line for their finding, so its stack need only pass through the case. Any other must mark one.
UNMARKED = {
    "fault_beside_a_busy_stream",
    "fault_with_blame_off",
    "growth_counts_all_that_its_call_site_holds",
    "guard_slack_written_beside_another_stream",
    "nan_in_bfloats",
    "nan_in_doubles",
    "nan_in_halves",
    "only_chosen_kernels",
    "overflow_beside_another_stream",
    "pointer_in_a_struct_with_its_type_given",
}


@dataclass
class Case:
    name: str
    source: str
    line: int
    body: str
    settings: dict = field(default_factory=dict)
    findings: list = field(default_factory=list)

    def words(self, key):
        return self.settings.get(key, "").split()

    def pairs(self, key):
        return dict(word.split("=") for word in self.words(key))

    def place(self, marker):
        lines = enumerate(self.body.splitlines(), self.line)
        marked = [number for number, line in lines if line.endswith(f"// <- {marker}")]
        assert marked, f"no line of {self.name} ends in `// <- {marker}`"
        return self.source, marked[0]

    def all_places(self):
        return {(self.source, number) for number, _ in enumerate(self.body.splitlines(), self.line)}


def cases_in(path):
    text = path.read_text()
    for match in re.finditer(r"^((?://!.*\n)*)CASE\((\w+)\) \{(.*\}$|(?s:.*?)\n\})", text, re.M):
        case = Case(match[2], path.name, text.count("\n", 0, match.start(2)) + 1, match[3])
        for key, value in re.findall(r"//! (\w+): ?(.*)", match[1]):
            if key in SEVERITIES:
                case.findings.append({"severity": key, "rule": value})
            elif key in ABOUT_A_FINDING:
                case.findings[-1][key] = value
            elif key in ABOUT_A_CASE:
                case.settings[key] = value
            else:
                raise ValueError(f"{case.source}: {case.name} has the unknown line `//! {key}`")
        yield case


def all_cases():
    for path in sorted(PROGRAMS.glob("cases/*.cu")):
        for case in cases_in(path):
            if "driven" not in case.settings:
                marks = [getattr(pytest.mark, key) for key in ("alone", "simulator") if key in case.settings]
                yield pytest.param(case, id=f"{path.stem}.{case.name}", marks=marks)


def says(text, pattern):
    """Whether the pattern occurs, and not just as part of a longer number."""
    return re.search(rf"(?:(?<![\d.])|(?!\d))(?:{pattern})(?:(?<!\d)|(?!\d))", text, re.I) is not None


def run_case(watch, case, *twin):
    outcome = watch(program("cases", case.name, *twin), "run", case.words("options"), case.pairs("simulator"))
    status = 0 if twin else int(case.settings.get("status", 0))
    assert outcome.stdout == ("" if status else "done\n")
    assert outcome.status == (status or int(bool(outcome.findings("error"))))
    # A check that turned itself off, or passed something over, would otherwise pass for one that found nothing.
    if "coverage" not in [*case.words("allows"), *(each["rule"] for each in case.findings)]:
        assert set(outcome.deep_gaps()) <= ({"nan stopped"} if outcome.findings("non-finite") else set())
    return outcome


def check_finding(case, expected, outcome):
    (finding,) = outcome.findings(expected["rule"])
    text = words_of(finding)
    assert finding["severity"] == expected["severity"]
    assert finding["certain"] == (expected.get("certain") != "no")
    assert expected.get("kernel", "") in finding["kernel"]
    for pattern in filter(None, expected.get("says", "").split("; ")):
        assert says(text, pattern), f"{finding['rule']} does not say /{pattern}/ in: {text}"
    if "lacks" in expected:
        assert not says(text, expected["lacks"]), f"{finding['rule']} says /{expected['lacks']}/ in: {text}"
    if "count" in expected:
        assert finding["count"] == int(expected["count"])
    if case.name in UNMARKED:
        assert case.all_places() & set(places(finding["stack"]))
    elif finding["rule"] != "coverage" or "// <- coverage" in case.body:  # most such notes are about the whole run
        assert case.place(finding["rule"]) in places(finding["stack"])
    related = [place for other in finding["related"] for place in places(other["stack"])]
    for marker in expected.get("related", "").split():
        assert case.place(marker) in related, f"no stack for the {marker}"
    # No rerun settles a fault that may have come from outside the process.
    is_ours = not re.search("need not be any kernel's|another MPS client", finding["message"])
    if not finding["certain"] and finding["rule"] in ("kernel-fault", "non-finite") and is_ours:
        assert finding["details"]["settle_with"] in finding["hint"]
    assert "; " not in finding["hint"], "a finding has one next step"
    if finding["severity"] != "note":
        assert finding["hint"]
        assert f"{finding['severity']}[{finding['rule']}]" in outcome.stderr


@pytest.mark.parametrize("case", list(all_cases()))
def test_case(watch, execute, case):
    if case.settings.get("watched") == "no":
        assert execute(program("cases", case.name)).stdout == "done\n"
        return
    outcome = run_case(watch, case)
    expected = [finding["rule"] for finding in case.findings if finding["severity"] != "note"]
    allowed = {finding["rule"] for finding in outcome.alarms} & set(case.words("allows"))
    outcome.assert_alarms(*expected, *allowed)
    for finding in case.findings:
        check_finding(case, finding, outcome)
    if case.findings:
        outcome = run_case(watch, case, "fixed")
        outcome.assert_alarms()
    outcome.assert_totals(**{key: int(value) for key, value in case.pairs("totals").items()})
    # What the case says CUDA returns must be so unwatched too. On a GPU that would cost another start.
    if settings.simulator and "changes" not in case.settings:
        execute(program("cases", case.name), case.pairs("simulator"))
