"""Runs a program under cudawatch in each of the ways it can be loaded, and judges what comes out."""

import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

TESTS = Path(__file__).resolve().parent
PROGRAMS = TESTS / "programs"
EXAMPLES = TESTS.parent / "examples"
PACKAGE = TESTS.parent / "python"
MIB = 1 << 20


class Settings:
    """What is tested, and where. conftest.py fills this in before any test is collected."""

    tool: Path
    library: Path
    build: Path
    programs: Path
    simulator: Path | None
    nvcc: str
    sanitize: str
    full: bool
    timeout_s: int


settings = Settings()


def program(name, *arguments):
    return [settings.programs / name, *arguments]


def place(source, text):
    """The file name and number of the one line of `source` that holds `text`."""
    (line,) = [number for number, line in enumerate(source.read_text().splitlines(), 1) if text in line]
    return source.name, line


def marked_line(source, marker):
    """The place of the line that ends in `// <- marker`, in a file of tests/programs."""
    return place(PROGRAMS / source, f"// <- {marker}")


def places(stack):
    return [(Path(frame["file"]).name, frame["line"]) for frame in stack]


def words_of(finding):
    """Everything a finding says, apart from its stacks."""

    def leaves(node):
        if isinstance(node, dict):
            node = list(node.values())
        return " ".join(map(leaves, node)) if isinstance(node, list) else str(node)

    labels = [finding["stack_label"], *(related["label"] for related in finding["related"])]
    return leaves([*(finding[key] for key in ("message", "hint", "notes", "kernel", "details")), labels])


def environment(variables):
    # The name of the test that is running would become the scope of every finding.
    dropped = ("CUDAWATCH_", "CUDASIM_", "PYTEST_CURRENT_TEST")
    result = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    if settings.simulator:
        result["LD_LIBRARY_PATH"] = str(settings.simulator)
    if "address" in settings.sanitize:
        result["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    return result | {name: str(value) for name, value in variables.items()}


@dataclass
class Outcome:
    """What a program left in its output folder and, once it has ended, how it ended and what it printed."""

    folder: Path | None
    returncode: int | None = None
    stdout: str = ""
    stderr: str = ""

    @property
    def status(self):
        """As a shell gives it, so death by a signal is 128 plus its number."""
        return 128 - self.returncode if self.returncode < 0 else self.returncode

    @cached_property
    def report(self):
        command = [settings.tool, "report", self.folder, "--format", "json"]
        return json.loads(subprocess.check_output(command, env=environment({}), timeout=settings.timeout_s))

    @property
    def contexts(self):
        return [context for process in self.report["processes"] for context in process["contexts"]]

    def total(self, key):
        return sum(context[key] for context in self.contexts)

    def findings(self, *rules_or_severities):
        return [f for f in self.report["findings"] if {f["rule"], f["severity"]} & set(rules_or_severities)]

    @property
    def alarms(self):
        return self.findings("error", "warning")

    def deep_gaps(self):
        """The coverage notes of the deep checks, by topic."""
        is_deep = re.compile(r"guard |nan |poison |races|torch ops|deep |dump|--|the checking of canaries").match
        return {note["topic"]: note for note in self.findings("coverage") if is_deep(note["topic"])}

    def number_after(self, label):
        found = re.search(rf"{label}\s+(\d+)", self.stdout)
        assert found, f"the program printed no {label}"
        return int(found[1])

    def assert_alarms(self, *rules):
        """These are all the errors and warnings there are."""
        assert self.contexts, "no context was watched"
        assert sorted(finding["rule"] for finding in self.alarms) == sorted(rules)

    def assert_totals(self, **totals):
        assert {key: self.total(key) for key in totals} == totals

    def assert_quiet(self):
        assert self.status == 0
        self.assert_alarms()

    def assert_finds(self, rule, where):
        """Returns the only alarm, which is of `rule`. Both its stack and the printed report hold the line `where`."""
        self.assert_alarms(rule)
        (finding,) = self.alarms
        assert where in places(finding["stack"])
        assert f"{where[0]}:{where[1]}" in self.stderr
        return finding


class Process(subprocess.Popen):
    """A running program, in a session of its own so that its children can be killed with it."""

    def __init__(self, command, variables, folder, **options):
        self.folder = folder
        self.line = shlex.join([*(f"{name}={value}" for name, value in variables.items()), *map(str, command)])
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        super().__init__(
            [str(word) for word in command],
            env=environment(variables),
            encoding="utf-8",
            start_new_session=True,
            **(streams | options),
        )

    def finish(self):
        """Waits for the end. A hang, a failed EXPECT or a sanitizer's report fails the test."""
        try:
            stdout, stderr = self.communicate(timeout=settings.timeout_s)
        except subprocess.TimeoutExpired:
            os.killpg(self.pid, signal.SIGKILL)
            stdout, stderr = self.communicate()
            stderr = f"unexpected: still running after {settings.timeout_s} s\n{stderr}"
        outcome = Outcome(self.folder, self.returncode, stdout or "", stderr or "")
        # pytest shows this if the test fails.
        print(f"$ {self.line}\n[status {outcome.status}]\n{outcome.stdout[:1000]}{outcome.stderr[:5000]}")
        complaints = re.findall(r"^.*(?:unexpected: |Sanitizer|runtime error: ).*", outcome.stderr, re.M)
        assert not complaints, "\n".join(complaints[:20])
        return outcome


class Launcher:
    """Starts one test's programs in its scratch folder. Keywords that are not named here go to Popen."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.processes = []

    def start(self, command, load="run", options=(), variables=None, folder=None, **popen):
        """`load` is run, preload, inject, or None for unwatched. Flags in `options` become variables if need be."""
        variables = dict(variables or {})
        if load and not folder:
            folder = Path(tempfile.mkdtemp(dir=self.scratch)) / "output"
        if load == "run":
            command = [settings.tool, "run", "--output", folder, *options, "--", *command]
        elif load:
            variables[{"preload": "LD_PRELOAD", "inject": "CUDA_INJECTION64_PATH"}[load]] = settings.library
            variables["CUDAWATCH_OUTPUT"] = folder
            for flag, value in zip(options[::2], options[1::2], strict=True):
                variables["CUDAWATCH_" + flag.removeprefix("--").replace("-", "_").upper()] = value
        process = Process(command, variables, folder, **({"cwd": self.scratch} | popen))
        self.processes.append(process)
        return process

    def watch(self, *arguments, **keywords):
        return self.start(*arguments, **keywords).finish()

    def execute(self, command, variables=None, status=None, **popen):
        """Runs the command as it is. If `status` is given, the command must exit with it."""
        outcome = self.watch(command, None, variables=variables, **popen)
        if status is not None:
            assert outcome.returncode == status
        return outcome

    def kill_survivors(self):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
