"""Runs the workloads' programs, once or as long-lived workers.

A worker first prints `reply {"pid": N}`. It then answers each line `WORKLOAD COUNT` with `reply {"seconds": S}`, timed
inside the program. So start-up is paid once, and the modes can take turns in short slices. A count of 0 has it
give back the workload's memory.
"""

import json
import os
import queue
import re
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plan import Mode


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Launcher:
    prefix: Path
    sanitizer: str
    scratch: Path
    environment: dict[str, str]
    timeout: float

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def start(self, mode: Mode, command: list[str], folder: Path) -> "subprocess.Popen[str]":
        environment = self.environment | mode.variables
        prefix = mode.prefix or self.prefix
        if mode.tool == "run":
            command = [f"{prefix}/bin/cudawatch", "run", "--output", str(folder), *mode.options, "--", *command]
        elif mode.tool == "preload":
            environment |= {"LD_PRELOAD": f"{prefix}/lib/libcudawatch.so", "CUDAWATCH_OUTPUT": str(folder)}
        elif mode.tool == "sanitizer":
            command = [self.sanitizer, "--tool", "memcheck", *command]
        with (folder / "stderr").open("w") as stderr:
            pipe = subprocess.PIPE
            return subprocess.Popen(
                command, env=environment, stdin=pipe, stdout=pipe, stderr=stderr, text=True, start_new_session=True
            )

    def time_once(self, mode: Mode, command: list[str]) -> tuple[float, float]:
        """Seconds until the monotonic time that the command prints, if it prints one, and until it has ended."""
        folder = self.new_folder()
        started = time.monotonic()
        process = self.start(mode, command, folder)
        # A timeout for communicate() would make it poll, which is too coarse for this.
        watchdog = threading.Timer(self.timeout, kill, [process])
        watchdog.start()
        printed = process.communicate()[0]
        ended = time.monotonic()
        watchdog.cancel()
        if process.returncode != 0:
            raise Failure(f"status {process.returncode}: {last_words(folder)}")
        return float(printed or ended) - started, ended - started


def kill(process: "subprocess.Popen[str]") -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def last_words(folder: Path) -> str:
    return " | ".join((folder / "stderr").read_text(errors="replace").strip().splitlines()[-4:])[-400:]


class Worker:
    def __init__(self, launcher: Launcher, mode: Mode, command: list[str]) -> None:
        self.mode = mode
        self.timeout = launcher.timeout
        self.folder = launcher.new_folder()
        self.process = launcher.start(mode, command, self.folder)
        self.replies: queue.Queue[str | None] = queue.Queue()
        self.chatter: list[str] = []
        self.greeting: dict[str, Any] = {}
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        for line in self.process.stdout or ():
            if line.startswith("reply "):
                self.replies.put(line.removeprefix("reply "))
            else:
                self.chatter.append(line.strip())
        self.replies.put(None)

    def receive(self) -> dict[str, Any]:
        try:
            reply = self.replies.get(timeout=self.timeout)
        except queue.Empty:
            raise Failure(f"no answer in {self.timeout:.0f} s: {last_words(self.folder)}") from None
        if reply is None:
            raise Failure(f"it ended early: {' | '.join(self.chatter[:4])} {last_words(self.folder)}")
        return dict(json.loads(reply))

    def wait_until_ready(self) -> None:
        self.greeting = self.greeting or self.receive()

    def ask(self, workload: str, count: int) -> dict[str, Any]:
        assert self.process.stdin
        try:
            os.write(self.process.stdin.fileno(), f"{workload} {count}\n".encode())
        except BrokenPipeError:
            pass  # receive() says why
        return self.receive()

    def pin(self, cores: list[int]) -> None:
        """Threads that it starts later inherit the cores."""
        for thread in Path(f"/proc/{self.greeting['pid']}").glob("task/*"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), cores)

    def memory(self) -> dict[str, int]:
        """Resident bytes: in all, and those that no file backs."""
        try:
            status = Path(f"/proc/{self.greeting['pid']}/status").read_text()
        except OSError:
            raise Failure(f"it ended early: {last_words(self.folder)}") from None
        return {name: 1024 * int(size) for name, size in re.findall(r"^(VmRSS|RssAnon):\s+(\d+)", status, re.M)}

    def finish(self) -> None:
        """A figure counts only if the run was watched, and drew no warning."""
        assert self.process.stdin
        self.process.stdin.close()
        try:
            status = self.process.wait(self.timeout)
        except subprocess.TimeoutExpired:
            raise Failure(f"still running {self.timeout:.0f} s after its last slice") from None
        report = self.folder / "report.json"
        findings = json.loads(report.read_text())["findings"] if report.exists() else []
        if alarms := [f"{f['rule']}: {f['message']}" for f in findings if f["severity"] != "note"]:
            raise Failure("; ".join(alarms)[:600])
        needs_report = self.mode.watched and self.greeting.get("uses_cuda", True)
        if status != 0 or (needs_report and not report.exists()):
            raise Failure(f"status {status}: {last_words(self.folder)}")
