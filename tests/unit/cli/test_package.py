"""The installed tree: what the command needs, and the CMake package."""

import re

import pytest

from harness import settings

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user NONE)
enable_testing()
find_package(cudawatch 0.1 REQUIRED)
add_executable(app IMPORTED)
set_target_properties(app PROPERTIES IMPORTED_LOCATION "{app}")
cudawatch_add_test(NAME clean COMMAND app clean)
cudawatch_add_test(NAME buggy COMMAND app buggy)
cudawatch_add_test(NAME over/budget COMMAND app clean OPTIONS --max-peak 1GiB)
cudawatch_add_test(NAME words COMMAND test "a;b c" = "a;b c" OPTIONS --allow-no-cuda)
cudawatch_add_test(NAME empty OPTIONS --allow-no-cuda COMMAND sh -c [[test "$#:$1:$2" = '3::[$x\\']] "" "" [[[$x\\]] "")
cudawatch_add_test(NAME cuda COMMAND "{program}" correct)
"""


@pytest.fixture
def tree(execute, scratch):
    execute(["cmake", "--install", settings.build, "--prefix", scratch / "first"], status=0)
    return (scratch / "first").rename(scratch / "moved here")


@pytest.mark.unsanitized
def test_the_command_needs_only_glibc_and_its_own_tree(execute, tree):
    listing = execute(["ldd", tree / "bin/cudawatch"], status=0).stdout
    outside = [line.split()[0] for line in listing.splitlines() if str(tree) not in line]
    assert [name for name in outside if not re.search(r"vdso|/ld-|^lib(c|m|dl|rt|pthread)\.", name)] == []


def test_the_cmake_package_wraps_tests(cudawatch, execute, make_journals, scratch, tree):
    (scratch / "CMakeLists.txt").write_text(PROJECT.format(app=make_journals, program=settings.programs / "static"))
    execute(["cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={tree}"], status=0)
    printed = execute(["ctest", "--test-dir", "build"], status=8).stdout
    outcomes = dict(re.findall(r"Test +#\d+: (\S+) \.+[ *]+(\w+)", printed))
    passing = dict.fromkeys(["clean", "words", "empty", "cuda"], "Passed")
    assert outcomes == passing | {"buggy": "Failed", "over/budget": "Failed"}
    assert "budget" in (scratch / "build/cudawatch-report/over_budget/report.txt").read_text()
    assert (tree / "include/cudawatch.h").is_file()
    assert '--scope" "over/budget' in (scratch / "build/CTestTestfile.cmake").read_text()
    under_a_run = ["--", "ctest", "--test-dir", "build", "-R", "cuda"]
    cudawatch("run", *under_a_run)
    assert "budget" in cudawatch("run", "--max-peak", 1, *under_a_run, status=1).stderr
