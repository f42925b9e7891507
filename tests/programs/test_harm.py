"""A program behaves as it does unwatched, whatever its habits."""

import shutil

import pytest

from harness import program, settings

pytestmark = pytest.mark.simulator
EACH_LOAD = pytest.mark.parametrize("load", [None, "run", "preload"])
OVERRUN = """
#include <cstdlib>
extern "C" int cuInit(unsigned);
int main(int count, char**) {
  char* volatile data = static_cast<char*>(std::calloc(2, 1));
  const int status = cuInit(0) + data[count];
  std::free(data);
  return status;
}
"""
OWN_OPTIONS = 'extern "C" const char* __asan_default_options() { return "exitcode=33"; }'


@EACH_LOAD
@pytest.mark.parametrize("redirection", ["", "2>&-"])
def test_a_data_file_with_descriptor_2_holds_only_the_data(watch, scratch, load, redirection):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *program("habits", "data_file_gets_descriptor_2")]
    outcome = watch(command, load)
    assert (scratch / "data").read_text() == "written to 2\n"
    if load:
        assert "invalid-free" in (outcome.folder / "report.txt").read_text()


@EACH_LOAD
@pytest.mark.unsanitized
def test_a_limit_on_address_space_is_left_to_the_program(watch, load):
    outcome = watch(program("habits", "limits_its_address_space"), load)
    assert outcome.stdout == "done\n"
    if load:
        outcome.assert_alarms("invalid-free")


@EACH_LOAD
@pytest.mark.unsanitized
def test_a_thread_is_cancelled_where_it_would_be(watch, load):
    outcome = watch(program("habits", "is_cancelled"), load)
    assert outcome.stdout == "started\npast the calls\ndone\n"
    if load:
        outcome.assert_totals(allocations=5002, launches=1)


@EACH_LOAD
@pytest.mark.unsanitized
def test_a_thread_with_the_smallest_stack_can_make_every_mistake(watch, load):
    outcome = watch(program("habits", "has_the_smallest_stack", 1024), load)
    assert (outcome.status, outcome.stdout) == (int(load == "run"), "done\n")
    if load:
        assert {"launch-grid", "invalid-free", "out-of-memory"} < {f["rule"] for f in outcome.findings("error")}
        assert outcome.findings("launch-grid")[0]["kernel"].startswith("fill<float, 0, 1, 2")


@pytest.mark.unsanitized
def test_a_thread_with_the_smallest_stack_can_print_the_librarys_own_report(execute, scratch):
    alone = {"LD_PRELOAD": shutil.copy(settings.library, scratch)}
    assert "hint: " in execute(program("habits", "has_the_smallest_stack", 1024), alone, status=0).stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "own_options, load, status", [([], "preload", 1), (["./own.so"], "preload", 33), (["own.cpp"], "run", 33)]
)
def test_a_program_built_with_address_sanitizer_starts(execute, start, scratch, own_options, load, status):
    (scratch / "app.cpp").write_text(OVERRUN)
    (scratch / "own.cpp").write_text(OWN_OPTIONS)
    execute(["g++", "-shared", "-fPIC", "own.cpp", "-o", "own.so"], status=0)
    driver = [f"-L{settings.simulator}", "-lcuda"]
    in_program = [name for name in own_options if name.endswith(".cpp")]
    execute(["g++", "-fsanitize=address", "app.cpp", *in_program, *driver, "-o", "app"], status=0)
    # Only a library that comes before the sanitizer's own is asked for options.
    libraries = "".join(f":{name}" for name in own_options if name.endswith(".so"))
    command = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD{libraries}" exec ./app "$@"', "sh"]

    def status_of(*arguments):
        process = start([*command, *arguments], load, variables={"LSAN_OPTIONS": "detect_leaks=0"})
        return process.communicate(timeout=settings.timeout_s)[1], process.returncode

    printed, clean = status_of()
    assert (clean, "no findings" in printed) == (0, True), printed
    printed, overrun = status_of("one byte further")
    assert (overrun, "heap-buffer-overflow" in printed) == (status, True), printed


@EACH_LOAD
def test_the_drivers_error_log_holds_only_the_programs_failures(watch, scratch, load):
    log = scratch / "driver.log"
    outcome = watch(program("cases", "launches_new_kernels"), load, variables={"CUDA_LOG_FILE": log})
    assert log.read_text() == "Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuMemFree_v2\n"
    if load:
        outcome.assert_alarms("use-after-free", "invalid-free")
