"""Turns bench.py's samples into the lines it prints."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from plan import LARGE_BYTES, PEERS, SCALES, WORKLOADS

Samples = dict[int, float]  # seconds for one operation, by round


@dataclass
class Results:
    hardware: dict[str, str]
    peak_bandwidth: float = 0
    seconds: dict[str, dict[str, Samples]] = field(default_factory=dict)  # by workload, then by mode
    computed: dict[str, dict[str, float]] = field(default_factory=dict)  # the loss or the tokens, after the warm-up
    memory: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)  # by program, then by mode
    failures: list[str] = field(default_factory=list)

    def has(self, workload: str, *modes: str) -> bool:
        return all(mode in self.seconds.get(workload, {}) and self.pairs(workload, mode) for mode in modes)

    def median(self, workload: str, mode: str = "unwatched") -> float:
        return statistics.median(self.seconds[workload][mode].values())

    def pairs(self, workload: str, mode: str) -> list[tuple[float, float]]:
        """Each sample beside the unwatched one of its round, so that drift cancels."""
        own, base = self.seconds[workload][mode], self.seconds[workload].get("unwatched", {})
        return [(own[turn], base[turn]) for turn in own if turn in base]

    def ratio(self, workload: str, mode: str) -> float:
        return statistics.median(own / base for own, base in self.pairs(workload, mode))

    def added(self, workload: str, mode: str) -> float:
        return statistics.median(own - base for own, base in self.pairs(workload, mode))


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} us" if abs(seconds) < 1e-3 else f"{seconds * 1e3:.2f} ms"


def quartiles(values: list[float]) -> list[float]:
    return statistics.quantiles(values, n=4, method="inclusive") if len(values) > 1 else values * 3


def table(results: Results, name: str, what: str, as_ratio: bool) -> Iterator[str]:
    if not results.has(name, "unwatched"):
        return
    yield f"{name}: {what}; {duration(results.median(name))} unwatched"
    show = "{:.3f}x".format if as_ratio else duration
    for mode in results.seconds[name]:
        values = [own / base if as_ratio else own - base for own, base in results.pairs(name, mode)]
        if mode == "unwatched" or not values:
            continue
        low, middle, high = quartiles(values)
        figure = show(middle) if as_ratio or middle < 0 else "+" + show(middle)
        yield f"  {mode:<18}{figure:>11}  ({show(low)} to {show(high)}, n={len(values)})"


def scale_lines(results: Results) -> Iterator[str]:
    for pair in SCALES:
        for mode in ("control", "cudawatch", "sparse"):
            if all(results.has(name, mode) for name in pair):
                costs = [f"{duration(results.added(name, mode) / WORKLOADS[name].calls)} in {name}" for name in pair]
                yield f"{mode} adds to each call {' and '.join(costs)}"


def scan_line(results: Results) -> Iterator[str]:
    if not results.has("scan", "check-nan"):
        return
    # It reads an argument that the kernel may write both before and after the launch.
    rate = 2 * LARGE_BYTES / results.median("scan", "check-nan")
    ceilings = {"the device's peak": results.peak_bandwidth}
    if results.has("copy", "unwatched"):
        ceilings["a copy's reads and writes"] = 2 * LARGE_BYTES / results.median("copy")
    shares = [f"{rate / ceiling:.0%} of {name} ({ceiling / 1e9:.0f})" for name, ceiling in ceilings.items() if ceiling]
    if shares:
        yield f"--check-nan reads {rate / 1e9:.0f} GB/s, in two scans a launch: {', '.join(shares)}"


def peer_lines(results: Results) -> Iterator[str]:
    for name in results.seconds:
        for ours, peer in PEERS:
            if results.has(name, ours, peer):
                gain = results.ratio(name, peer) / results.ratio(name, ours)
                yield f"{name}: {ours} is {gain:.1f} times as fast as {peer}"


def computed_lines(results: Results) -> Iterator[str]:
    for name, values in results.computed.items():
        if base := values.get("unwatched"):
            # Atomic additions in the backward pass make even two unwatched runs differ in the last digits.
            others = {mode: value for mode, value in values.items() if not math.isclose(value, base, rel_tol=1e-4)}
            different = "".join(f"; DIFFERENT in {mode}: {value:.9g}" for mode, value in others.items())
            yield f"{name}: the result is {base:.6g} in {len(values) - len(others)} modes{different}"


def memory_lines(results: Results) -> Iterator[str]:
    for program, modes in results.memory.items():
        base = modes.get("unwatched", {})
        # A second PyTorch model takes hundreds of MiB, so only a mode that trained the same ones can be compared.
        alike = [mode for mode in modes if program != "torch" or all(mode in of for of in results.computed.values())]
        for mode in [mode for mode in ("cudawatch", "cupti-off") if base and mode in alike and modes[mode]]:
            added = {key: (size - base[key]) / 2**20 for key, size in modes[mode].items()}
            anonymous = f", {added['RssAnon']:+.1f} of it anonymous" if "RssAnon" in added else ""
            scope = "with CUPTI's" if mode == "cudawatch" else "with --cupti off"
            yield f"resident memory of the {program} program, {scope}: {added['VmRSS']:+.1f} MiB{anonymous}"


def rows(results: Results, name: str) -> Iterator[str]:
    workload = WORKLOADS[name]
    yield from table(results, name, workload.what, as_ratio=workload.program != "start-up")
    yield from table(results, f"{name}-to-exit", "until it has ended and been reported", as_ratio=False)


def conclusions(results: Results) -> Iterator[str]:
    for lines in (scale_lines, scan_line, peer_lines, computed_lines, memory_lines):
        yield from lines(results)
