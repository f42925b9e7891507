"""Keeps bench.py's workers, and has them take turns."""

import os
import random
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from output import Output
from plan import MODES, WORKLOADS, Mode
from workers import Failure, Launcher, Worker, kill

WARM_UP_STEPS = 2

# A mode that is this many times slower needs few rounds. Under compute-sanitizer it cannot have many, since each of
# gpu-bound's steps keeps 2.6 GiB for good.
SLOW = 2.5
ROUNDS_IF_SLOW = 3

# In gpu-bound each takes about 6 GiB.
MODES_AT_ONCE_IF_LARGE = 4


class Seat(NamedTuple):
    program: str
    mode: str
    set: int


def shuffled(modes: list[str]) -> list[str]:
    return random.sample(modes, len(modes))


def cores_for(turn: int, count: int) -> list[int]:
    allowed = sorted(os.sched_getaffinity(0))
    return [allowed[(turn * count + i) % len(allowed)] for i in range(count)]


class Rounds:
    def __init__(self, launcher: Launcher, output: Output, modes: dict[str, Mode], rounds: int, sets: int) -> None:
        self.launcher, self.output, self.results = launcher, output, output.results
        self.modes, self.rounds, self.sets = modes, rounds, sets
        self.workers: dict[Seat, Worker] = {}

    def close(self) -> None:
        for worker in self.workers.values():
            kill(worker.process)

    def modes_of(self, name: str) -> list[str]:
        usual = ("unwatched", *WORKLOADS[name].modes)
        extra = WORKLOADS[name].program != "start-up" and "cudawatch" in usual
        return [mode for mode in self.modes if mode in usual or (extra and mode not in MODES)]

    def seat(self, name: str, mode: str, turn: int) -> Seat:
        takes_turns = self.modes[mode].in_every_set and not WORKLOADS[name].is_large
        return Seat(WORKLOADS[name].program, mode, turn % self.sets if takes_turns else 0)

    def seats(self, name: str, modes: list[str]) -> list[Seat]:
        return list(dict.fromkeys(self.seat(name, mode, turn) for mode in modes for turn in range(self.sets)))

    def attempt(self, seat: Seat, doing: str, action: Callable[[Seat], object]) -> None:
        """One worker's failure must not cost the others their figures."""
        try:
            if seat in self.workers:
                action(seat)
        except Failure as failure:
            self.output.fail(f"{seat.mode}, {doing}: {failure}")
            kill(self.workers.pop(seat).process)

    def all_at_once(self, seats: Iterable[Seat], doing: str, action: Callable[[Seat], object]) -> None:
        with ThreadPoolExecutor(len(self.workers) + 1) as pool:
            list(pool.map(lambda seat: self.attempt(seat, doing, action), list(seats)))

    def start(self, names: list[str], command_for: Callable[[list[str]], list[str]]) -> None:
        served: dict[Seat, list[str]] = {}
        for name in names:
            for seat in self.seats(name, self.modes_of(name)):
                served.setdefault(seat, []).append(name)
        for seat, own in served.items():
            self.workers[seat] = Worker(self.launcher, self.modes[seat.mode], command_for(own))

    def wait_until_ready(self) -> None:
        self.all_at_once(self.workers, "starting", lambda seat: self.workers[seat].wait_until_ready())
        for worker in self.workers.values():
            self.results.peak_bandwidth = worker.greeting.get("peak_bandwidth", self.results.peak_bandwidth)
            self.results.hardware |= worker.greeting.get("versions", {})

    def finish(self, program: str) -> None:
        def measure_and_finish(seat: Seat) -> None:
            if seat.set == 0:
                self.results.memory.setdefault(program, {})[seat.mode] = self.workers[seat].memory()
            self.workers[seat].finish()
            del self.workers[seat]

        self.all_at_once([seat for seat in self.workers if seat.program == program], "at exit", measure_and_finish)

    def time_workload(self, name: str) -> None:
        others = self.modes_of(name)[1:]
        size = MODES_AT_ONCE_IF_LARGE if WORKLOADS[name].is_large else len(self.modes)
        rounds = self.rounds * (1 if WORKLOADS[name].is_large else self.sets)
        for number, first in enumerate(range(0, len(others) or 1, size)):
            modes = ["unwatched", *others[first : first + size]]
            self.all_at_once(self.seats(name, modes), f"warming up {name}", partial(self.warm_up, name))
            self.time_slices(name, modes, range(number * rounds, (number + 1) * rounds))
            self.all_at_once(self.seats(name, modes), f"ending {name}", lambda seat: self.workers[seat].ask(name, 0))

    def warm_up(self, name: str, seat: Seat) -> None:
        self.workers[seat].pin(sorted(os.sched_getaffinity(0)))
        reply = self.workers[seat].ask(name, WARM_UP_STEPS)
        if "result" in reply:
            self.results.computed.setdefault(name, {})[seat.mode] = reply["result"]

    def time_slices(self, name: str, modes: list[str], turns: range) -> None:
        workload = WORKLOADS[name]
        counts: dict[str, int] = {}

        def time_slice(turn: int, seat: Seat) -> None:
            worker = self.workers[seat]
            worker.pin(cores_for(turn, workload.cores))
            count = counts.get(seat.mode, 1)
            seconds = worker.ask(name, count)["seconds"]
            while seat.mode not in counts and seconds < workload.slice_seconds / 4:
                count *= 4
                seconds = worker.ask(name, count)["seconds"]
            counts[seat.mode] = max(1, round(count * workload.slice_seconds / seconds))
            self.results.seconds.setdefault(name, {}).setdefault(seat.mode, {})[turn] = seconds / count

        self.results.seconds[name] = {mode: {} for mode in self.modes_of(name)} | self.results.seconds.get(name, {})
        for done, turn in enumerate(turns):
            if done == ROUNDS_IF_SLOW:
                modes = [mode for mode in modes if not self.is_slow(name, mode)]
            for mode in shuffled(modes):
                self.attempt(self.seat(name, mode, turn), name, partial(time_slice, turn))

    def is_slow(self, name: str, mode: str) -> bool:
        if self.modes[mode].in_every_set or not self.results.has(name, mode):
            return False
        return self.results.ratio(name, mode) > SLOW

    def time_start_up(self, name: str, cuda_program: str) -> None:
        uses_cuda = name == "start-cuda"
        command = [cuda_program, "start-up"] if uses_cuda else [shutil.which("true") or "true"]
        modes = self.modes_of(name)
        first = self.results.seconds[name] = {mode: {} for mode in modes}
        whole: dict[str, dict[int, float]] = {mode: {} for mode in modes}
        for turn in range((2 * self.rounds + 2) // 3 if uses_cuda else 10 * self.rounds):
            for mode in shuffled(modes):
                try:
                    first[mode][turn], whole[mode][turn] = self.launcher.time_once(self.modes[mode], command)
                except Failure as failure:
                    self.output.fail(f"{mode}, {name}: {failure}")
                    modes.remove(mode)
        if uses_cuda:
            self.results.seconds[f"{name}-to-exit"] = whole
