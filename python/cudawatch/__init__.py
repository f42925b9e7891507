"""Lets Python code talk to the cudawatch that is watching it. Nothing here does anything in an unwatched process."""

from contextlib import contextmanager
from typing import Iterator, Optional

from cudawatch._library import encode, library

__all__ = ["count_findings", "expect", "is_watching", "scope"]


def is_watching() -> bool:
    """Whether this process was started under cudawatch."""
    return library() is not None


@contextmanager
def scope(name: str) -> Iterator[None]:
    """Names what this thread does inside the block. Findings show the name as their scope."""
    watcher = library()
    if watcher is None:
        yield
        return
    watcher.cudawatch_v1_push_scope(encode(name))
    try:
        yield
    finally:
        watcher.cudawatch_v1_pop_scope()


@contextmanager
def expect(rule: str) -> Iterator[None]:
    """Excuses the findings of `rule` that the block provokes, on any thread, and raises AssertionError if none comes.

    It waits for the GPU before and after the block. It catches no exception.
    """
    __tracebackhide__ = True  # pytest then shows the test's line
    watcher = library()
    if watcher is None:
        yield
        return
    before = watcher.cudawatch_v1_begin_expect(encode(rule))
    if before < 0:
        raise ValueError(f"{rule!r} is not a rule that a test can expect; standard error lists those that are")
    try:
        yield
    finally:
        after = watcher.cudawatch_v1_end_expect(encode(rule))
    if after <= before:
        raise AssertionError(f"cudawatch expected a {rule} finding, and none came")


def count_findings(rule: Optional[str] = None) -> int:
    """Waits for the GPU, and counts the errors and warnings so far, of one rule or of all.

    Repeats count, and findings that were expected do not.
    """
    watcher = library()
    if watcher is None:
        return 0
    count: int = watcher.cudawatch_v1_count_findings(None if rule is None else encode(rule))
    if count >= 0:
        return count
    if watcher.cudawatch_v1_count_findings(None) < 0:
        raise RuntimeError("cudawatch has stopped watching this process, so its findings cannot be counted")
    raise ValueError(f"{rule!r} is not a rule that a test can count; standard error lists those that are")
