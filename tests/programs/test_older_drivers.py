"""What docs/install.md says of older drivers, on a simulated one that lacks the functions that came later."""

import pytest

from harness import marked_line, program, settings, words_of

# Of those that the library calls for itself, by the toolkit that added them.
AFTER_12_4 = ["cuCtxRecordEvent", "cuStreamGetCtx_v2", "cuLogsRegisterCallback"]
AFTER_12_1 = [
    *AFTER_12_4,
    *("cuFuncGetName", "cuKernelGetName", "cuFuncGetParamInfo", "cuCtxFromGreenCtx"),
    *("cuGraphAddDependencies_v2", "cuGraphNodeGetDependencies_v2", "cuStreamGetCaptureInfo_v3"),
]

pytestmark = pytest.mark.simulator


@pytest.fixture
def driver_without(scratch):
    """Gives the variables that load a copy of the driver, in which these symbols have other names."""

    def make(names):
        image = (settings.simulator / "libcuda.so.1").read_bytes()
        for name in names:
            symbol = f"{name}\0".encode()
            assert symbol in image
            image = image.replace(symbol, b"x" + symbol[1:])
        (scratch / "libcuda.so.1").write_bytes(image)
        return {"LD_LIBRARY_PATH": f"{scratch}:{settings.simulator}"}

    return make


@pytest.mark.parametrize("options", [(), ("--guard", "after")], ids=["default", "guard"])
def test_a_healthy_run_is_fully_watched_on_the_oldest_driver(watch, driver_without, options):
    outcome = watch(program("static", "correct"), options=options, variables=driver_without(AFTER_12_4))
    outcome.assert_quiet()
    outcome.assert_totals(launches=10, live_bytes=0)
    assert outcome.stderr.splitlines()[-1].startswith("cudawatch: no findings")


def test_a_fault_has_its_kernel_and_arguments_on_the_oldest_driver(watch, driver_without):
    outcome = watch(program("static", "kernel-fault"), variables=driver_without(AFTER_12_4))
    finding = outcome.assert_finds("kernel-fault", marked_line("loading.cu", "kernel-fault"))
    assert "advance" in finding["kernel"] and finding["certain"]
    assert str(1 << 38) in words_of(finding)


@pytest.mark.parametrize("bug", ["launch-grid", "kernel-fault"])
def test_a_still_older_driver_gives_the_line_and_says_what_it_lacks(watch, driver_without, bug):
    outcome = watch(program("static", bug), variables=driver_without(AFTER_12_1))
    outcome.assert_finds(bug, marked_line("loading.cu", bug))
    assert outcome.stdout == "done\n"
    assert "this driver is older than CUDA 12.4" in outcome.stderr
    assert "not fully watched" in outcome.stderr
