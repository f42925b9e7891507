"""One of two NCCL ranks on one GPU. Rank 1 is held up on the host before the second collective."""

import os
import sys
import time

import torch
import torch.distributed as dist


def load_batch(is_slow):
    batch = torch.ones(8, device="cuda")  # <- its last call
    if is_slow:
        time.sleep(30)
    return batch


dist.init_process_group("nccl", init_method=f"file://{sys.argv[1]}", rank=int(os.environ["RANK"]), world_size=2)
for step in range(2):
    batch = load_batch(step == 1 and dist.get_rank() == 1)
    dist.all_reduce(batch)  # <- the collective
    batch.sum().item()
