"""list_skipped.py LOG names the tests that ctest's last run skipped, in whole or in part, and says why."""

import re
import sys
from collections import defaultdict
from pathlib import Path

# The output of pytest -rs, which the other tests imitate, of GoogleTest, and of unittest -v.
SKIP = re.compile(r"^SKIPPED \[\d+\] \S+: (.*)|: Skipped\n(.*)|\.\.\. skipped '(.*)'$", re.MULTILINE)


def skipped_by_reason(log: str) -> dict[str, set[str]]:
    tests: dict[str, set[str]] = defaultdict(set)
    _, *parts = re.split(r"^\d+/\d+ Test: (.*)$", log, flags=re.MULTILINE)
    for name, output in zip(parts[::2], parts[1::2]):
        for reasons in SKIP.findall(output):
            tests["".join(reasons)].add(name)
    return tests


def main() -> None:
    skipped = skipped_by_reason(Path(sys.argv[1]).read_text(errors="replace"))
    print("Skipped, in whole or in part:" if skipped else "No test was skipped.")
    for reason, names in sorted(skipped.items()):
        print(f"  {', '.join(sorted(names))}\n    {reason}")


if __name__ == "__main__":
    main()
