"""A hang across real NCCL ranks. They can share one GPU if each seems to be on a host of its own."""

import pytest

from gpu.frameworks import HERE, assert_stands_at, needs, python
from harness import Outcome, place

PROGRAM = HERE / "late_rank.py"


@pytest.mark.gpu
@needs("torch")
def test_the_late_rank_is_named_with_its_last_call(start, scratch, cudawatch):
    folder, options = scratch / "job", ("--hang-after", "4s", "--on-hang", "kill")
    job = {"WORLD_SIZE": 2, "NCCL_SOCKET_IFNAME": "lo"}
    waiting, late = (
        start(python(PROGRAM, scratch / "store"), "preload", options, job | {"RANK": rank, "NCCL_HOSTID": rank}, folder)
        for rank in (0, 1)
    )
    assert waiting.finish().status == 137
    late.kill()
    late.finish()
    (finding,) = Outcome(folder).alarms
    assert_stands_at(finding, PROGRAM, "<- the collective")
    assert "{}:{}".format(*place(PROGRAM, "<- its last call")) in finding["notes"][1]
    assert "rank 0 waited here; rank 1 did not" in cudawatch("report", folder).stdout
