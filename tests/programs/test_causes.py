"""Crashes, and failures with no finding: what a case's `//!` lines cannot say."""

import signal

import pytest

from harness import marked_line, places, program, words_of

SEGV = 128 + signal.SIGSEGV
SHORT_LIST = program("cases", "crash_with_a_short_argument_list")
LATER_LAUNCH = program("cases", "crash_at_a_later_launch")


def marked(marker):
    return marked_line("cases/causes.cu", marker)


def test_a_short_argument_list_names_the_call_the_kernel_and_the_entry(watch, execute):
    assert execute(SHORT_LIST).status == SEGV
    outcome = watch(SHORT_LIST)
    assert outcome.status == SEGV
    outcome.assert_alarms("crash")
    (finding,) = outcome.alarms
    assert marked("short list") in places(finding["stack"])
    assert finding["message"] == "the process died of SIGSEGV inside cuLaunchKernel of write_at"
    assert (finding["kernel"], finding["certain"], finding["details"]["argument"]) == ("write_at", True, 2)
    assert "error[crash]" in outcome.stderr
    watch([*SHORT_LIST, "fixed"]).assert_quiet()


def test_the_bare_library_needs_no_signal_for_an_unreadable_argument(watch):
    (finding,) = watch(SHORT_LIST, "preload").alarms
    assert finding["message"] == "the process died inside cuLaunchKernel of write_at"


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; exit $?', "sh"]], ids=["child", "under a shell"])
def test_a_crash_with_no_proof_is_not_certain(watch, wrapper):
    outcome = watch([*wrapper, *LATER_LAUNCH])
    assert outcome.status == SEGV
    (finding,) = outcome.alarms
    assert (finding["rule"], finding["kernel"], finding["certain"]) == ("crash", "write_at", False)
    assert marked("later launch") in places(finding["stack"])
    assert "SIGSEGV" in words_of(finding)


def test_an_unknown_signal_accuses_nothing_without_proof(watch):
    watch(LATER_LAUNCH, "preload").assert_alarms()


@pytest.mark.parametrize("call", ["copy", "synchronisation"])
def test_a_thread_that_only_waits_is_not_accused(watch, call):
    outcome = watch(program("cases", "crash_beside_a_thread_that_waits", call))
    assert outcome.status == SEGV
    outcome.assert_alarms()
    assert "a debugger shows where the host faulted" in outcome.stderr


def test_a_failure_with_no_finding_names_a_deep_check(watch):
    wrong = program("cases", "wrong_result_with_no_cuda_error")
    outcome = watch(wrong)
    assert outcome.status == 3
    assert "try --guard after" in outcome.stderr
    assert "try --poison --check-nan" in watch(wrong, options=["--guard", "after"]).stderr


def test_no_deep_check_is_named_for_a_success_or_beside_a_finding(watch):
    for command in (program("cases", "fault_to_settle", "fixed"), SHORT_LIST):
        assert "no CUDA error explains" not in watch(command).stderr
