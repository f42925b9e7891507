#!/usr/bin/env python3
"""Measure what an installed cudawatch costs, beside CUDA_LAUNCH_BLOCKING=1 and compute-sanitizer.

The modes take turns in short slices. A figure is the median, with the quartiles, of each slice against the unwatched
one of its round. Cores differ in speed, so within a round every mode is pinned to the same ones, and the next round
moves on to others. Processes differ too, by several percent, so --sets repeats it all with new ones and pools the
slices. The exit status is 1 if a run failed or drew a warning; a missed target is only printed.
All modes run at once, so gpu-bound needs a large card or fewer --modes: about 6 GiB for each, and 25 GiB for memcheck.
"""

import argparse
import dataclasses
import importlib.util
import json
import os
import platform
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from plan import MODES, SLICE_SECONDS, WORKLOADS, Mode
from results import Results, conclusions, rows
from workers import Failure, Launcher, Worker, kill

HERE = Path(__file__).resolve().parent
WARM_UP_STEPS = 3
SLOW_SANITIZER_ROUNDS = 3


def shuffled(modes: list[str]) -> list[str]:
    return random.sample(modes, len(modes))


def cores_for(turn: int, count: int) -> list[int]:
    allowed = sorted(os.sched_getaffinity(0))
    return [allowed[(turn * count + i) % len(allowed)] for i in range(count)]


class Bench:
    def __init__(self, launcher: Launcher, results: Results, modes: dict[str, Mode], rounds: int) -> None:
        self.launcher, self.results, self.modes, self.rounds = launcher, results, modes, rounds
        self.workers: dict[str, Worker] = {}

    def modes_of(self, name: str) -> list[str]:
        usual = ("unwatched", *WORKLOADS[name].modes)
        extra = WORKLOADS[name].program != "start-up" and "cudawatch" in usual
        return [mode for mode in self.modes if mode in usual or (extra and mode not in MODES)]

    def fail(self, where: str, failure: Failure) -> None:
        self.results.failures.append(f"{where}: {failure}")
        print(f"FAILED {where}: {failure}", flush=True)

    @contextmanager
    def worker(self, mode: str, doing: str) -> Iterator[Worker]:
        """One mode's failure must not cost the others their figures."""
        try:
            yield self.workers[mode]
        except Failure as failure:
            self.fail(f"{mode}, {doing}", failure)
            kill(self.workers.pop(mode).process)

    @contextmanager
    def serving(self, program: str, command: list[str], names: list[str]) -> Iterator[None]:
        wanted = [mode for mode in self.modes if any(mode in self.modes_of(name) for name in names)]
        self.workers = {mode: Worker(self.launcher, self.modes[mode], command) for mode in wanted}
        try:
            with ThreadPoolExecutor(len(self.modes)) as pool:
                list(pool.map(lambda mode: self.warm_up(mode, names), wanted))
                yield
                memory = {mode: worker.memory() for mode, worker in self.workers.items()}
                self.results.memory.setdefault(program, memory)
                list(pool.map(self.finish, list(self.workers)))
        finally:
            for worker in self.workers.values():
                kill(worker.process)

    def warm_up(self, mode: str, names: list[str]) -> None:
        with self.worker(mode, "warming up") as worker:
            for name in [name for name in names if mode in self.modes_of(name)]:
                reply = worker.ask(name, WARM_UP_STEPS)
                if "loss" in reply:
                    self.results.losses.setdefault(name, {})[mode] = reply["loss"]
            self.results.peak_bandwidth = worker.greeting.get("peak_bandwidth", self.results.peak_bandwidth)
            if "torch" in worker.greeting:
                self.results.hardware["PyTorch"] = worker.greeting["torch"]

    def finish(self, mode: str) -> None:
        with self.worker(mode, "at exit") as worker:
            worker.finish()

    def time_slices(self, name: str, first_turn: int) -> None:
        length = SLICE_SECONDS[WORKLOADS[name].program]
        counts: dict[str, int] = {}
        for mode in [mode for mode in self.modes_of(name) if mode in self.workers]:
            with self.worker(mode, name) as worker:
                worker.pin(cores_for(0, WORKLOADS[name].cores))
                count = 1
                while (seconds := worker.ask(name, count)["seconds"]) < length / 4:
                    count *= 4
                counts[mode] = max(1, round(count * length / seconds))

        samples: dict[str, dict[int, float]] = {mode: {} for mode in counts}
        for turn in range(self.rounds):
            for mode in shuffled([mode for mode in counts if mode in self.workers]):
                # Under compute-sanitizer a step can outlast a slice, and each of gpu-bound's keeps 2.6 GiB for good.
                if turn >= SLOW_SANITIZER_ROUNDS and self.modes[mode].tool == "sanitizer" and counts[mode] == 1:
                    continue
                with self.worker(mode, name) as worker:
                    worker.pin(cores_for(first_turn + turn, WORKLOADS[name].cores))
                    samples[mode][first_turn + turn] = worker.ask(name, counts[mode])["seconds"] / counts[mode]
        for mode, times in samples.items():
            self.results.seconds.setdefault(name, {}).setdefault(mode, {}).update(times)

    def time_start_up(self, name: str, cuda_program: str) -> None:
        uses_cuda = name == "start-cuda"
        command = [cuda_program, "start-up"] if uses_cuda else [shutil.which("true") or "true"]
        modes = self.modes_of(name)
        first = self.results.seconds[name] = {mode: {} for mode in modes}
        whole: dict[str, dict[int, float]] = {mode: {} for mode in modes}
        for turn in range((self.rounds + 1) // 2 if uses_cuda else 10 * self.rounds):
            for mode in shuffled(modes):
                try:
                    first[mode][turn], whole[mode][turn] = self.launcher.time_once(self.modes[mode], command)
                except Failure as failure:
                    self.fail(f"{mode}, {name}", failure)
                    modes.remove(mode)
        if uses_cuda:
            self.results.seconds[f"{name}-to-exit"] = whole

    def run(self, chosen: list[str], cuda_program: str, sets: int) -> Iterator[str]:
        """Yields each workload's name once it is measured."""
        cuda, start_up, torch = (
            [name for name in chosen if WORKLOADS[name].program == program] for program in ("cuda", "start-up", "torch")
        )
        programs = {"C++": ([cuda_program], cuda), "PyTorch": ([sys.executable, str(HERE / "training.py")], torch)}
        for program, (command, names) in programs.items():
            for number in range(sets if names else 0):
                with self.serving(program, command, names):
                    for name in names:
                        self.time_slices(name, number * self.rounds)
            yield from names
        if start_up:
            # While a worker has a context the driver stays loaded, which steadies the start-up times.
            with self.serving("C++", [cuda_program], ["copy"]):
                for name in start_up:
                    self.time_start_up(name, cuda_program)
                    yield name


def build(nvcc: str, simulator: Path | None, program: Path) -> None:
    target = ["-arch=native"]
    if simulator:
        target = ["-arch=compute_75", "--no-compress", "--no-device-link", "-cudart=none"]
        target += [f"{simulator}/libcudart_static.a", "-ldl", "-lpthread"]
    subprocess.run([nvcc, "-std=c++17", "-O2", "-g", HERE / "workloads.cu", *target, "-o", program], check=True)


def describe_hardware(simulator: Path | None) -> dict[str, str]:
    gpu = "the simulator, whose figures say nothing about a GPU"
    if not simulator:
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        gpu = subprocess.check_output(query, text=True).splitlines()[0].replace(", ", ", driver ")
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    cpu = f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
    return {"GPU": gpu, "CPU": cpu, "Linux": platform.release()}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prefix", type=Path, help="an installed tree or a build folder: it holds bin/ and lib/")
    groups = {"cuda", "start-up", "torch"}
    everything = ",".join(sorted(groups))
    parser.add_argument(
        "--workloads", default=everything, help=f"of {', '.join(WORKLOADS)}; or the groups {everything}"
    )
    parser.add_argument("--modes", default=",".join(MODES), help=f"of {', '.join(MODES)}")
    parser.add_argument("--also", action="append", default=[], help="another mode, such as --also='--blame sync'")
    parser.add_argument("--against", type=Path, help="another build, to run beside this one as the mode `other`")
    parser.add_argument("--rounds", type=int, default=15, help="in each set")
    parser.add_argument("--sets", type=int, default=1, help="of processes")
    parser.add_argument("--timeout", type=float, default=60, help="seconds after which a silent mode is dropped")
    parser.add_argument("--json", type=Path, help="write every sample here")
    parser.add_argument("--nvcc", default=shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc")
    parser.add_argument("--simulator", type=Path, help="rehearse on the simulated libraries in this folder")
    args = parser.parse_args()

    workloads, modes = set(args.workloads.split(",")), {"unwatched", *args.modes.split(",")}
    if unknown := (workloads - groups - set(WORKLOADS)) | (modes - set(MODES)):
        parser.error(f"no such workload or mode: {', '.join(sorted(unknown))}")
    if min(args.rounds, args.sets) < 1:
        parser.error("--rounds and --sets must be at least 1")
    for needed in (args.prefix / "bin/cudawatch", args.nvcc, *([] if args.simulator else ["nvidia-smi"])):
        if not shutil.which(needed):
            parser.error(f"{needed} was not found")
    args.workloads = [name for name, workload in WORKLOADS.items() if workloads & {name, workload.program}]
    args.modes = {name: mode for name, mode in MODES.items() if name in modes}
    args.modes |= {options: Mode("run", tuple(shlex.split(options))) for options in args.also}
    if args.against:
        args.modes["other"] = Mode("run", prefix=args.against.resolve())
    return args


def leave_out_what_is_missing(args: argparse.Namespace, sanitizer: str) -> None:
    if args.simulator or not sanitizer:
        print("left out: compute-sanitizer, which is missing or has no GPU")
        args.modes = {name: mode for name, mode in args.modes.items() if mode.tool != "sanitizer"}
    if args.simulator or not importlib.util.find_spec("torch"):
        print("left out: PyTorch, which is missing or has no GPU")
        args.workloads = [name for name in args.workloads if WORKLOADS[name].program != "torch"]


def main() -> int:
    started = time.monotonic()
    args = parse_arguments()
    sanitizer = shutil.which("compute-sanitizer") or shutil.which(Path(args.nvcc).with_name("compute-sanitizer")) or ""
    leave_out_what_is_missing(args, str(sanitizer))
    environment = dict(os.environ)
    if args.simulator:
        environment["LD_LIBRARY_PATH"] = str(args.simulator.resolve())

    results = Results(describe_hardware(args.simulator))
    with tempfile.TemporaryDirectory(prefix="cudawatch-bench-") as scratch:
        program = Path(scratch) / "workloads"
        if any(WORKLOADS[name].program != "torch" for name in args.workloads):
            build(args.nvcc, args.simulator, program)
        launcher = Launcher(args.prefix.resolve(), str(sanitizer), Path(scratch), environment, args.timeout)
        for name in Bench(launcher, results, args.modes, args.rounds).run(args.workloads, str(program), args.sets):
            print(*rows(results, name), sep="\n", flush=True)

    print(*conclusions(results), sep="\n")
    print(*(f"{part}: {name}" for part, name in results.hardware.items()), sep="; ")
    print(f"{len(results.failures)} runs failed or drew a warning; {time.monotonic() - started:.0f} s in all")
    if args.json:
        args.json.write_text(json.dumps(dataclasses.asdict(results)) + "\n")
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
