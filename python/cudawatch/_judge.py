"""Fails each test that causes a finding or goes over a limit, and spares those that follow a fault."""

# The linter's environment has no pytest.
# mypy: allow-untyped-decorators

import gc
import os
from subprocess import DEVNULL, PIPE, run
from typing import Any, Dict, Generator, List, Set

import pytest

from cudawatch._checkpoint import Checkpoint, checkpoint
from cudawatch._limits import exceeded, limits_of
from cudawatch._restart import find_command


def _fail(item: pytest.Item, phase: "pytest.CallInfo[None]", report: "pytest.TestReport", message: str) -> None:
    """Puts the message first, since the test's own exception often only follows from it."""
    own_failure = str(report.longrepr) if report.failed else ""
    call = phase.from_call(lambda: pytest.fail(message, pytrace=False), phase.when)
    assert call.excinfo is not None
    failure: Any = item.repr_failure(call.excinfo)
    if own_failure and hasattr(failure, "addsection"):
        failure.addsection("the test's own failure", own_failure)
    report.outcome, report.longrepr = "failed", failure
    vars(report).pop("wasxfail", None)


class Judge:
    """Looks at the process after each phase of each test. Under xdist each worker has one, as does the controller."""

    def __init__(self) -> None:
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("LD_")}
        self._last = Checkpoint()
        self._limits: Dict[str, int] = {}
        self._killer = "code outside the tests"
        self._skips_this_test = False
        self._not_run: Set[str] = set()

    def pytest_collection_finish(self) -> None:
        # What imports have caused is no test's doing. The run is still judged by it.
        self._last = checkpoint()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._limits = {}
        self._skips_this_test = bool(self._last.has_dead_context)
        if self._skips_this_test:
            pytest.skip(f"not run: a kernel fault in {self._killer} has killed this process's CUDA context")
        self._limits = limits_of(item)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: "pytest.CallInfo[None]") -> Generator[None, Any, None]:
        report: "pytest.TestReport" = (yield).get_result()
        if self._skips_this_test:
            vars(report)["cudawatch_not_run"] = True
            # The last test tears down the session's fixtures, whose CUDA calls all fail by now.
            if report.when == "teardown":
                report.outcome, report.longrepr = "passed", None
            return
        if self._limits and report.when != "teardown":
            gc.collect()
        before, self._last = self._last, checkpoint()
        if self._last.has_dead_context and not before.has_dead_context:
            self._killer = item.nodeid
        problems = self._violations_since(before)
        if report.when == "call" and report.passed:
            problems += exceeded(self._limits, self._last)
        if problems:
            _fail(item, call, report, "\n\n".join(problems))

    def _violations_since(self, before: Checkpoint) -> List[str]:
        """The command judges them, so that suppressions, the baseline and retries count as they do for the run."""
        now = self._last
        if now.findings == before.findings:
            return []
        cannot = "cudawatch cannot judge this test's findings"
        if not now.journal:
            return [f"{cannot}, because it could not write its journal"]
        try:
            command = [now.command or find_command(), "at-test", now.journal, str(before.findings)]
            judged = run(command, env=self._environment, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
        except (OSError, pytest.UsageError) as error:
            return [f"{cannot}: {error}"]
        if judged.returncode == 0:
            return []
        return [judged.stdout.decode(errors="replace") or f"{cannot}: {judged.stderr.decode(errors='replace').strip()}"]

    def pytest_runtest_logreport(self, report: "pytest.TestReport") -> None:
        if getattr(report, "cudawatch_not_run", False):
            self._not_run.add(report.nodeid)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # Even if the fault was expected or suppressed.
        if self._not_run and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._not_run:
            tests = "1 test" if len(self._not_run) == 1 else f"{len(self._not_run)} tests"
            terminalreporter.write_line(
                f"cudawatch: {tests} could not run after a kernel fault, which fails the run; "
                "to run the rest, --deselect the test that faulted",
                red=True,
            )
