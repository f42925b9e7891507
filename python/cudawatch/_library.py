"""The functions that the preloaded library exports for tests. shim/intercept/test_api.cpp defines them."""

from functools import lru_cache
from typing import TYPE_CHECKING, Optional

if TYPE_CHECKING:
    import ctypes


@lru_cache(maxsize=None)
def library() -> Optional["ctypes.CDLL"]:
    """None unless the library was preloaded. Loading it now would be too late for it to see anything."""
    try:
        # Not at the top, since the command and every run of pytest import this, and some Pythons lack ctypes.
        import ctypes

        process = ctypes.CDLL(None)
    except (ImportError, OSError, TypeError):  # the last two: a static interpreter, and Windows
        return None
    if not hasattr(process, "cudawatch_v1_checkpoint"):
        return None
    for name in ("begin_expect", "end_expect", "count_findings"):
        getattr(process, f"cudawatch_v1_{name}").restype = ctypes.c_longlong
    return process


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"cudawatch takes a name as a str, not as {type(text).__name__}")
    return text.replace("\0", "\\x00").encode("utf-8", "backslashreplace")
