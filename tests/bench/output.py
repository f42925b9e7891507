"""Prints bench.py's lines and stores them as they come, so that a run which is cut short keeps what it measured."""

import dataclasses
import json
import time
from pathlib import Path

from results import Results


class Output:
    def __init__(self, results: Results, text: Path | None, samples: Path | None) -> None:
        self.results, self.text, self.samples = results, text, samples
        self.started = time.monotonic()
        if text:
            text.write_text("")

    def say(self, *lines: str) -> None:
        printed = "".join(f"{line}\n" for line in lines)
        print(printed, end="", flush=True)
        if self.text:
            with self.text.open("a") as file:
                file.write(printed)

    def fail(self, what: str) -> None:
        self.results.failures.append(what)
        self.say(f"FAILED {what}")

    def progress(self, what: str) -> None:
        self.say(f"[{time.monotonic() - self.started:.0f} s] {what}")
        if self.samples:
            self.samples.write_text(json.dumps(dataclasses.asdict(self.results)) + "\n")
