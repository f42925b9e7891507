"""`cudawatch top` on live processes: printed once, and in a real terminal."""

import re
import shlex
import signal
import subprocess
import time

import pytest

from harness import environment, marked_line, program, settings

pytestmark = pytest.mark.simulator
DEADLINE_S = 60


def line(marker):
    return "{}:{} in main".format(*marked_line("live_job.cu", marker))


def eventually(read, *patterns):
    """Returns what `read` gives once every pattern is found in it."""
    deadline = time.monotonic() + DEADLINE_S
    while True:
        text = read()
        missing = [pattern for pattern in patterns if not re.search(pattern, text, re.M)]
        if not missing:
            return text
        assert time.monotonic() < deadline, f"{missing} never came in:\n{text}"
        time.sleep(0.1)


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.tmux("new-session", "-d", "-x", 130, "-y", 40, "-c", scratch, "env", "PS1=prompt:", "sh")
        self.shows("prompt:")

    def tmux(self, *words):
        command = ["tmux", "-u", "-S", self.scratch / "tmux", "-f", "/dev/null", *words]
        variables = environment({"LC_ALL": "C.UTF-8"})
        return subprocess.check_output(list(map(str, command)), env=variables, encoding="utf-8", timeout=DEADLINE_S)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def run_top(self, variables="", redirection=""):
        top = f"{variables} {shlex.quote(str(settings.tool))} top {redirection}"
        script = f"trap : INT; stty -g >before; {top}; status=$?; stty -g >after; echo status=$status"
        (self.scratch / "top.sh").write_text(script)
        self.press("sh top.sh", "Enter")

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def shows(self, *patterns):
        return eventually(lambda: self.tmux("capture-pane", "-p"), *patterns)

    def assert_restored(self):
        assert "cudawatch top:" not in self.shows("status=0", "prompt:sh top.sh")
        assert (self.scratch / "before").read_text() == (self.scratch / "after").read_text()
        assert self.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag} #{keypad_flag}") == "0 1 0\n"


@pytest.fixture
def terminal(scratch):
    terminal = Terminal(scratch)
    yield terminal
    terminal.tmux("kill-server")


@pytest.fixture
def start_rank(start, output):
    def start_rank(rank, *arguments):
        job = start(
            program("live-job", *arguments),
            "preload",
            ["--hang-after", "3s"],
            {"RANK": rank, "WORLD_SIZE": 2},
            output,
            stdin=subprocess.PIPE,
        )
        assert job.stdout.readline() == "ready\n"
        return job

    return start_rank


def get_stuck(job):
    job.stdin.write("s")
    job.stdin.flush()


def test_printed_once_a_live_process_has_rates(cudawatch, start_rank):
    job = start_rank(0)
    printed = eventually(
        lambda: cudawatch("top").stdout,
        "^cudawatch top: 1 running;",
        rf"^ +0 +{job.pid} +[\d.]+ GiB / [\d.]+ GiB .* [1-9]\d*  \w",
        rf" 2 GiB  {line('weights')}",
        rf"growing +\+[\d.]+ MiB/s  {line('kept')}",
    )
    assert "\x1b" not in printed


def test_printed_once_a_killed_process_keeps_its_stuck_kernel(cudawatch, start_rank):
    job = start_rank(0)
    get_stuck(job)
    stuck = rf"default stream: [\d.]+ s in wait_for_peer, launched at {line('stuck')}"
    eventually(lambda: cudawatch("top").stdout, stuck, rf"in \w+Synchronize\w* at {line('waits')}", r"^error\[hang\]")
    job.kill()
    job.finish()
    assert re.search(rf"(?s)0 running, 1 ended.*ended by a signal.*{stuck}", cudawatch("top").stdout)


def test_a_job_is_followed_from_start_to_end(terminal, start_rank):
    terminal.run_top()
    terminal.shows("no process to show in cudawatch-report yet")

    first = start_rank(0)
    terminal.shows("1 running", rf"^> +0 +{first.pid} ", rf"growing .* {line('kept')}", "memory .*▇")

    get_stuck(first)
    terminal.shows(rf"s in wait_for_peer, launched at {line('stuck')}", r"^error\[hang\]: wait_for_peer")

    terminal.resize(60, 12)
    terminal.shows(r"\A(.*\n){11}q quit", rf"^> +0 +{first.pid} .* s in wait")
    terminal.resize(4, 1)
    terminal.shows(r"\A>")
    terminal.resize(130, 40)
    terminal.shows(r"\A(.*\n){39}q quit", "HISTORY")

    second = start_rank(1)
    terminal.shows("2 running", rf"^ +1 +{second.pid} ")
    terminal.press("Down")
    terminal.shows(rf"^> +1 +{second.pid} ", rf"^pid {second.pid} \(rank 1\)")

    first.kill()
    terminal.shows("1 running, 1 ended", rf"^> +1 +{second.pid} .*\n +0 +{first.pid} .* ended by a signal")
    second.finish()
    terminal.shows("0 running, 2 ended", rf"^> +1 +{second.pid} .* exited with 0")

    terminal.press("Tab")
    terminal.shows(r"\A.*\nerror\[hang\]", "hint: ", "tab processes")
    terminal.press("q")
    terminal.assert_restored()


@pytest.mark.parametrize(
    "variables, redirection", [("", ""), ("TERM=not-described LINES=5", ""), ("", "</dev/null")], ids=str
)
def test_ctrl_c_restores_the_terminal(terminal, variables, redirection):
    terminal.run_top(variables, redirection)
    terminal.shows(r"\A(.*\n){39}q quit")
    terminal.press("C-c")
    terminal.assert_restored()


@pytest.mark.parametrize("locale, shown", [("C.UTF-8", "é訓練"), ("C", r"\?\?\?")])
def test_a_command_stays_text_in_any_locale(terminal, start_rank, locale, shown):
    start_rank(0, "é訓練\x1b[2J%s")
    terminal.run_top(f"LC_ALL={locale}")
    terminal.resize(250, 40)
    screen = terminal.shows(rf"{shown}\\x1b\[2J%s", "q quit")
    assert screen.isascii() == (locale == "C")
    terminal.press("q")
    terminal.assert_restored()


def test_a_stopped_process_is_still_live(cudawatch, start_rank):
    job = start_rank(0)
    job.send_signal(signal.SIGSTOP)
    eventually(lambda: cudawatch("top").stdout, "1 running", rf"{job.pid} .* 0  \w")
