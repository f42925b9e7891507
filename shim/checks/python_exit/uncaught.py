"""Says whether the exception that ended the program was a pool's refusal. It runs inside the watched program."""

import json
import re
import sys
import traceback

UNITS = {"bytes": 1, "B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "TiB": 1 << 40}


def message_of(error: BaseException) -> str:
    """Not str(), which may be the program's own code."""
    return error.args[0] if error.args and type(error.args[0]) is str else ""


def is_jaxs(error: BaseException) -> bool:
    return "jax" in sys.modules and re.search(r"RESOURCE_EXHAUSTED.*Out of memory", message_of(error), re.S) is not None


def is_torchs(error: BaseException) -> bool:
    return type(error).__name__ == "OutOfMemoryError" and type(error).__module__.startswith("torch")


def requested_bytes(message: str) -> int:
    found = re.search(r"(?:allocate|Requested *:) ([\d.]+) ?(bytes|[KMGT]?i?B)", message)
    return round(float(found[1]) * UNITS.get(found[2], 0)) if found else 0


def fullest_jax_pool() -> tuple[int, int]:
    pools = [device.memory_stats() or {} for device in sys.modules["jax"].local_devices()]
    return max((pool.get("bytes_in_use", 0), pool.get("bytes_limit", 0)) for pool in pools)


def answer(_question: str) -> str:
    error: BaseException | None = sys.last_value
    for _ in range(16):
        if error is None or is_jaxs(error) or is_torchs(error):
            break
        error = error.__cause__ or error.__context__
    if error is None or not (is_jaxs(error) or is_torchs(error)):
        return "null"
    calls = traceback.walk_tb(error.__traceback__)
    frames = [(frame.f_code.co_name, frame.f_code.co_filename, line or 0) for frame, line in calls]
    used, limit = fullest_jax_pool() if is_jaxs(error) else (0, 0)
    first_line = message_of(error).partition("\n")[0]
    facts = {
        "is_jax": is_jaxs(error),
        "exception": f"{type(error).__name__}: {first_line}",
        "frames": frames[::-1][:256],
    }
    sizes = {"request": requested_bytes(message_of(error)), "used": used, "limit": limit}
    return json.dumps(facts | sizes, ensure_ascii=False).encode(errors="replace").decode()
