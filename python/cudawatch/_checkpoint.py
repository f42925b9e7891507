"""What the pytest plugin asks the library between tests."""

import ctypes

from cudawatch._library import library

_PATH_MAX = 4096


class Checkpoint(ctypes.Structure):
    """Where the process stands once the GPU has finished."""

    findings: int  # the number of the latest
    added_bytes: int  # these two count from the checkpoint before
    peak_added_bytes: int
    has_dead_context: int
    has_given_up: int
    journal: bytes
    command: bytes

    _fields_ = [
        ("findings", ctypes.c_uint64),
        ("added_bytes", ctypes.c_int64),
        ("peak_added_bytes", ctypes.c_int64),
        ("has_dead_context", ctypes.c_int32),
        ("has_given_up", ctypes.c_int32),
        ("journal", ctypes.c_char * _PATH_MAX),
        ("command", ctypes.c_char * _PATH_MAX),
    ]


def checkpoint() -> Checkpoint:
    now = Checkpoint()
    watcher = library()
    if watcher is not None:
        watcher.cudawatch_v1_checkpoint(ctypes.byref(now))
    return now
