"""The markers that limit a test's device memory."""

import re
from typing import TYPE_CHECKING, Dict, List, Optional

import pytest

if TYPE_CHECKING:
    from cudawatch._checkpoint import Checkpoint

PEAK, LEAK = "cudawatch_max_peak", "cudawatch_max_leak"
MARKERS = {
    PEAK: "with --cudawatch, fail if the test ever uses more than this much device memory",
    LEAK: "with --cudawatch, fail if the test leaves more than this much device memory in use",
}


def _parse_size(value: object) -> Optional[int]:
    """As the command's own options do, so "GB" means GiB."""
    if isinstance(value, int) and not isinstance(value, bool):
        return value if value >= 0 else None
    found = isinstance(value, str) and re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", value.strip().lower())
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " ")) if found else None


def _size_text(size: int) -> str:
    power = min(4, max(0, size.bit_length() - 1) // 10)
    return f"{size / 1024**power:.5g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def limits_of(item: pytest.Item) -> Dict[str, int]:
    """Bytes by marker. A malformed marker fails the test."""
    limits = {}
    for name in MARKERS:
        marker = item.get_closest_marker(name)
        if marker is None:
            continue
        size = _parse_size(marker.args[0]) if len(marker.args) == 1 and not marker.kwargs else None
        if size is None:
            given = ", ".join([*map(repr, marker.args), *(f"{key}={value!r}" for key, value in marker.kwargs.items())])
            message = f'{name}({given}) is not valid; it takes one size, such as "512MiB", "1.5g" or 0'
            raise pytest.fail.Exception(message, pytrace=False)
        limits[name] = size
    return limits


def exceeded(limits: Dict[str, int], after: "Checkpoint") -> List[str]:
    """A sentence for each limit that the test went over."""
    if limits and after.has_given_up:
        return ["cudawatch has stopped watching this process, so the test's memory is not known"]
    measures = {
        PEAK: (after.peak_added_bytes, "used {} of device memory at its peak"),
        LEAK: (after.added_bytes, "left {} of device memory in use"),
    }
    return [
        f"error[budget]: the test {what.format(_size_text(size))}, and {name} allows {_size_text(limits[name])}"
        for name, (size, what) in measures.items()
        if name in limits and size > limits[name]
    ]
