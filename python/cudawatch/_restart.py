"""Starts pytest again under `cudawatch run`, since the library can be preloaded only into a new process."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import List

import pytest

RESTARTED_FLAG = "--cudawatch-restarted"


def find_command() -> str:
    packaged = Path(__file__).parent / "bin" / "cudawatch"
    command = str(packaged) if packaged.is_file() else shutil.which("cudawatch")
    if command is None:
        raise pytest.UsageError(f"--cudawatch needs the cudawatch command, which is neither at {packaged} nor on PATH")
    return command


def _python_arguments(config: "pytest.Config") -> List[str]:
    plugins = list(config.invocation_params.plugins or ())
    if not all(isinstance(plugin, str) for plugin in plugins):
        raise pytest.UsageError(
            "--cudawatch starts pytest again, and cannot pass on the plugin objects that pytest.main was given; "
            "start this program with `cudawatch run`"
        )
    # The report shows the command, so it is kept as it was typed where that is known.
    spec = getattr(sys.modules.get("__main__"), "__spec__", None)
    if getattr(spec, "name", None) == "pytest.__main__":
        return ["-m", "pytest"]
    if Path(sys.argv[0]).name == "pytest" and not plugins and list(config.invocation_params.args) == sys.argv[1:]:
        return [sys.argv[0]]
    # A caller of pytest.main may have changed the path.
    path = [str(entry) for entry in sys.path]
    return ["-c", f"import sys; sys.path[:] = {path!a}; import pytest; sys.exit(pytest.main(plugins={plugins!a}))"]


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def restart(config: "pytest.Config") -> int:
    """Returns the exit status. It is a child rather than an exec, because pytest.main has to return to its caller."""
    python = [sys.executable, *subprocess._args_from_interpreter_flags()]  # type: ignore[attr-defined]
    pytest_arguments = [RESTARTED_FLAG, *map(str, config.invocation_params.args)]
    command = [find_command(), "run", "--", *python, *_python_arguments(config), *pytest_arguments]
    capture = config.pluginmanager.getplugin("capturemanager")
    if capture is not None:
        capture.stop_global_capturing()  # or the child's standard input would be /dev/null
    try:
        child = subprocess.Popen(command, cwd=config.invocation_params.dir)
    except OSError as error:
        raise pytest.UsageError(f"--cudawatch cannot run {command[0]}: {error.strerror}") from None

    def pass_on(number: int, _frame: object) -> None:
        # A terminal sends its Ctrl-C to the child as well.
        if number != signal.SIGINT or not _is_in_foreground():
            child.send_signal(number)

    can_handle = threading.current_thread() is threading.main_thread()
    passed_on = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if can_handle else ()
    handlers = {number: signal.signal(number, pass_on) for number in passed_on}
    try:
        status = child.wait()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
    return status if status >= 0 else 128 - status
