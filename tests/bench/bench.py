#!/usr/bin/env python3
"""Measure what an installed cudawatch costs, beside the tools that one would otherwise use.

The modes take turns in short slices. A figure is the median, with the quartiles, of each slice against the unwatched
one of its round. Cores differ in speed, so within a round every mode is pinned to the same ones, and the next round
moves on to others. Processes differ too, by several percent, so the main modes have one in each of --sets, and their
slices are pooled. The exit status is 1 if a run failed or drew a warning. With every mode it needs an 80 GiB card.
"""

import argparse
import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from output import Output
from plan import MODES, ONLY_IF_NAMED, WORKLOADS, Mode
from results import Results, conclusions, rows
from rounds import Rounds
from workers import Launcher

HERE = Path(__file__).resolve().parent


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
        "--workloads", default=everything, help=f"in order, of {', '.join(WORKLOADS)}; or the groups {everything}"
    )
    usual_modes = ",".join(mode for mode in MODES if mode not in ONLY_IF_NAMED)
    parser.add_argument("--modes", default=usual_modes, help=f"of {', '.join(MODES)}")
    parser.add_argument("--also", action="append", default=[], help="another mode, such as --also='--blame sync'")
    parser.add_argument("--against", type=Path, help="another build, to run beside this one as the mode `other`")
    parser.add_argument("--rounds", type=int, default=5, help="in each set")
    parser.add_argument("--sets", type=int, default=3, help="of processes")
    parser.add_argument("--timeout", type=float, default=75, help="seconds after which a silent mode is dropped")
    parser.add_argument("--output", type=Path, help="write what is printed here too")
    parser.add_argument("--json", type=Path, help="write every sample here")
    parser.add_argument("--nvcc", default=shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc")
    parser.add_argument(
        "--simulator", type=Path, help="rehearse on the simulated libraries in this folder, and the CPU"
    )
    args = parser.parse_args()

    workloads, modes = set(args.workloads.split(",")), {"unwatched", *args.modes.split(",")}
    if unknown := (workloads - groups - set(WORKLOADS)) | (modes - set(MODES)):
        parser.error(f"no such workload or mode: {', '.join(sorted(unknown))}")
    if min(args.rounds, args.sets) < 1:
        parser.error("--rounds and --sets must be at least 1")
    named = (
        name for word in args.workloads.split(",") for name in WORKLOADS if word in (name, WORKLOADS[name].program)
    )
    args.workloads = list(dict.fromkeys(named))
    args.needs_nvcc = any(WORKLOADS[name].program != "torch" for name in args.workloads)
    tools = [args.nvcc] * args.needs_nvcc + ["nvidia-smi"] * (not args.simulator)
    for needed in (args.prefix / "bin/cudawatch", *tools):
        if not shutil.which(needed):
            parser.error(f"{needed} was not found")
    args.modes = {name: mode for name, mode in MODES.items() if name in modes}
    args.modes |= {options: Mode("run", tuple(shlex.split(options)), in_every_set=True) for options in args.also}
    if args.against:
        args.modes["other"] = Mode("run", prefix=args.against.resolve(), in_every_set=True)
    return args


def leave_out_what_is_missing(args: argparse.Namespace, sanitizer: str, output: Output) -> None:
    if args.simulator or not sanitizer:
        output.say("left out: compute-sanitizer, which is missing or has no GPU")
        args.modes = {name: mode for name, mode in args.modes.items() if mode.tool != "sanitizer"}
    for name in [name for name in args.workloads if WORKLOADS[name].program == "torch"]:
        packages = ("torch", "transformers") if name == "generate" else ("torch",)
        if not all(map(importlib.util.find_spec, packages)):
            output.say(f"left out: {name}, which needs {' and '.join(packages)}")
            args.workloads.remove(name)


def measure(args: argparse.Namespace, rounds: Rounds, program: Path, output: Output) -> None:
    cuda, start_up, torch = (
        [name for name in args.workloads if WORKLOADS[name].program == kind] for kind in ("cuda", "start-up", "torch")
    )
    # Everything starts at once, since imports are slow, and nothing is timed until all of it is at rest.
    device = "cpu" if args.simulator else "cuda"
    rounds.start(torch, lambda own: [sys.executable, str(HERE / "torch_workloads.py"), device, *own])
    if args.needs_nvcc:
        build(args.nvcc, args.simulator, program)
        # While a worker has a context the driver stays loaded, which steadies the start-up times.
        rounds.start(cuda or ["copy"], lambda _: [str(program)])
    rounds.wait_until_ready()
    output.progress("started")

    for name in args.workloads:
        if name in start_up:
            rounds.time_start_up(name, str(program))
        else:
            rounds.time_workload(name)
        output.say(*rows(rounds.results, name))
        output.progress(f"measured {name}")
    for kind in ("cuda", "torch"):
        rounds.finish(kind)


def main() -> int:
    args = parse_arguments()
    results = Results(describe_hardware(args.simulator))
    output = Output(results, args.output, args.json)
    sanitizer = shutil.which("compute-sanitizer") or shutil.which(Path(args.nvcc).with_name("compute-sanitizer")) or ""
    leave_out_what_is_missing(args, str(sanitizer), output)
    environment = os.environ | {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    if args.simulator:
        environment |= {"LD_LIBRARY_PATH": str(args.simulator.resolve()), "CUDAWATCH_ALLOW_NO_CUDA": "1"}

    with tempfile.TemporaryDirectory(prefix="cudawatch-bench-") as scratch:
        launcher = Launcher(args.prefix.resolve(), str(sanitizer), Path(scratch), environment, args.timeout)
        with closing(Rounds(launcher, output, args.modes, args.rounds, args.sets)) as rounds:
            measure(args, rounds, Path(scratch) / "workloads", output)

    output.say(*conclusions(results), "; ".join(f"{part}: {name}" for part, name in results.hardware.items()))
    output.progress(f"{len(results.failures)} runs failed or drew a warning")
    return 1 if results.failures else 0


if __name__ == "__main__":
    sys.exit(main())
