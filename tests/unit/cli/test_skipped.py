"""What scripts/test says at its end, from the log of a real ctest run."""

import sys

from harness import TESTS

TESTFILE = """
add_test(whole.one cmake -E echo "SKIPPED [1] whole.one: needs Octave: scripts/setup extras")
add_test(whole.two cmake -E echo "SKIPPED [1] whole.two: needs Octave: scripts/setup extras")
add_test(part {python} -m pytest -p no:cacheprovider -c {tests}/../pytest.ini test_part.py)
add_test(passes cmake -E true)
"""


def test_skipped_tests_are_named_with_their_reasons(execute, scratch):
    (scratch / "CTestTestfile.cmake").write_text(TESTFILE.format(python=sys.executable, tests=TESTS))
    (scratch / "test_part.py").write_text("import pytest\ndef test_a(): pass\ndef test_b(): pytest.skip('needs root')")
    listing = [sys.executable, TESTS.parent / "scripts/list_skipped.py", "Testing/Temporary/LastTest.log"]
    execute(["ctest"], status=0)
    assert execute(listing, status=0).stdout.splitlines() == [
        "Skipped, in whole or in part:",
        "  whole.one, whole.two",
        "    needs Octave: scripts/setup extras",
        "  part",
        "    needs root",
    ]
    execute(["ctest", "-R", "passes"], status=0)
    assert execute(listing, status=0).stdout == "No test was skipped.\n"
