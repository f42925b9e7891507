"""The options, markers and fixtures of the whole-program tests."""

import fcntl
import os
import resource
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import PROGRAMS, TESTS, Launcher, settings  # noqa: E402
from programs.build import Builder  # noqa: E402

CORES = len(os.sched_getaffinity(0))


def pytest_addoption(parser):
    add = parser.getgroup("cudawatch").addoption
    add("--prefix", type=Path, default=TESTS.parent / "build", help="an installed tree or a build folder to test")
    add("--build", type=Path, help="the build folder with the simulator and the test programs, if it is not the prefix")
    add("--gpu", action="store_true", help="build the programs with the real runtime, and use the GPU")
    add("--nvcc", default=shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc")
    add("--sanitize", default="", help="the sanitizers that the build folder was configured with")
    add("--full", action="store_true", help="run the endurance tests at full size, and time them")
    add("--program-timeout", type=int, help="seconds for each program")


def pytest_configure(config):
    option = config.option
    if option.gpu and option.sanitize:
        raise pytest.UsageError("--sanitize is for the simulator, not for --gpu")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    prefix = option.prefix.resolve()
    settings.tool, settings.library = prefix / "bin/cudawatch", prefix / "lib/libcudawatch.so"
    settings.build = (option.build or prefix).resolve()
    settings.nvcc, settings.sanitize, settings.full = option.nvcc, option.sanitize, option.full
    settings.timeout_s = option.program_timeout or (3600 if option.full else 90 if option.gpu else 180)
    settings.simulator = None if option.gpu else settings.build / "sim"
    if not option.gpu:
        settings.programs = settings.build / "programs"
    elif hasattr(config, "workerinput"):
        settings.programs = Path(config.workerinput["programs"])
    else:
        settings.programs = Path(tempfile.mkdtemp(prefix="cudawatch-programs-"))
        config.add_cleanup(lambda: shutil.rmtree(settings.programs))


def pytest_configure_node(node):
    node.workerinput["programs"] = str(settings.programs)


def pytest_xdist_auto_num_workers(config):
    """Each program takes a core, and up to 3 GiB of the device."""
    if not config.option.gpu:
        return CORES
    query = ["nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    free_mib = subprocess.check_output(query).split()[0]
    return max(1, min(CORES, int(free_mib) // 3072)) if free_mib.isdigit() else 1


def pytest_collection_modifyitems(config, items):
    unmet = {
        "simulator": settings.simulator is None and "needs the simulator",
        "gpu": settings.simulator and "needs a GPU, where scripts/test runs it",
        "unsanitized": settings.sanitize and "cannot run under a sanitizer",
        "full": not settings.full and "timed, so run only at full size, by: scripts/endurance",
    }
    for item in items:
        for marker, reason in unmet.items():
            if reason and item.get_closest_marker(marker):
                item.add_marker(pytest.mark.skip(reason=reason))
    if config.option.gpu:
        # A worker that waits to be alone is idle, so that is left to the end.
        items.sort(key=lambda item: item.get_closest_marker("alone") is not None)


def pytest_terminal_summary(terminalreporter):
    """Shows the figures that tests gave to `record_property`."""
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{report.head_line}: {name}: {value}")


@contextmanager
def lock_among_workers(name, exclusive):
    with (settings.programs / f"{name}.lock").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield


@pytest.fixture(scope="session")
def gpu_programs():
    """The first worker builds them, and the others find them up to date."""
    with lock_among_workers("build", exclusive=True):
        Builder(settings.programs, settings.nvcc, None, "").build(CORES)


@pytest.fixture
def device(request):
    """A test's turn on the GPU, which it shares with others unless it is marked `alone`."""
    turn = nullcontext()
    if not settings.simulator:
        if request.path.resolve().parent == PROGRAMS:
            request.getfixturevalue("gpu_programs")
        turn = lock_among_workers("device", exclusive=request.node.get_closest_marker("alone") is not None)
    with turn:
        yield


@pytest.fixture
def scratch():
    """Not tmp_path, which holds the test's name: a report that prints a path would seem to say those words."""
    with tempfile.TemporaryDirectory(prefix="cudawatch-test-") as folder:
        yield Path(folder).resolve()


@pytest.fixture
def launcher(device, scratch):
    launcher = Launcher(scratch)
    yield launcher
    launcher.kill_survivors()


@pytest.fixture
def start(launcher):
    return launcher.start


@pytest.fixture
def watch(launcher):
    return launcher.watch


@pytest.fixture
def execute(launcher):
    return launcher.execute


@pytest.fixture
def cudawatch(execute):
    """Runs the command, which must exit with `status`. Other keywords are variables."""

    def run(*words, status=0, stdin=subprocess.DEVNULL, **variables):
        return execute([settings.tool, *words], variables, status, stdin=stdin)

    return run


@pytest.fixture
def output(scratch):
    """The default output folder."""
    return scratch / "cudawatch-report"


@pytest.fixture
def make_journals():
    """A program that stands in for a watched one."""
    return settings.build / "tests/formats/make_journals"


@pytest.fixture
def record(execute, make_journals, output):
    """Writes a scenario's journals, and returns those that are new in the output folder."""

    def run(scenario, processes=1, **variables):
        before = set(output.glob("*.journal"))
        execute([make_journals, scenario, processes], variables, status=0)
        return sorted(set(output.glob("*.journal")) - before)

    return run
