"""`cudawatch` and `python -m cudawatch`: this process becomes the command that the wheel holds."""

import os
import signal
import sys
from typing import Dict

COMMAND = os.path.join(os.path.dirname(os.path.abspath(__file__)), "bin", "cudawatch")
CANNOT_RUN = 125


def environment_at_start() -> Dict[bytes, bytes]:
    """Python may have set LC_CTYPE since, and the watched program must not inherit that."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environb)
    return {name: value for name, equals, value in entries if name and equals}


def main() -> None:
    # Python ignores these, and an ignored signal stays ignored across exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(COMMAND, [COMMAND, *sys.argv[1:]], environment_at_start())
    except OSError as error:
        print(f"cudawatch: cannot run {COMMAND}: {error.strerror}", file=sys.stderr)
        sys.exit(CANNOT_RUN)


if __name__ == "__main__":
    main()
