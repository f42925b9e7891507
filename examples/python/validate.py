"""Measures a model's loss over 3,000 batches, and runs out of memory. docs/tutorials/out-of-memory.md mends it."""

import torch

model = torch.nn.Sequential(torch.nn.Linear(256, 8192), torch.nn.GELU(), torch.nn.Linear(8192, 256)).cuda()
losses = []
for _ in range(3000):
    batch = torch.randn(2048, 256, device="cuda")
    loss = torch.nn.functional.mse_loss(model(batch), batch)
    losses.append(loss)
print(f"mean loss {sum(losses) / len(losses):.2f}")
