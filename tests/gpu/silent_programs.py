"""PyTorch programs whose bugs raise no error. Each takes `fixed`, and then is healthy code of the same kind."""

import math
import sys

import torch
from torch import nn

fixed = "fixed" in sys.argv
torch.manual_seed(0)
torch.set_default_device("cuda")


class Root(nn.Module):
    def forward(self, x):
        return (x + (1e-3 if fixed else 0)).sqrt()  # <- a root of zero


def perceptron():
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 8))


def overflow_in_a_later_step():
    model = perceptron().half()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    for step in range(1, 6):
        if step == 3 and not fixed:
            model[0].weight.data *= 1000
            model[2].weight.data *= 1000
        loss = model(torch.randn(32, 64).half()).float().square().mean()  # <- overflows in step 3
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def made_in_backward():
    model = nn.Sequential(nn.Linear(8, 8, bias=False), Root())
    model(torch.zeros(16, 8)).sum().backward()  # <- backward
    torch.cuda.synchronize()


def made_by_the_optimiser():
    weight = nn.Parameter(torch.ones(64, dtype=torch.float if fixed else torch.half))
    optimizer = torch.optim.Adam([weight])
    (weight * 0).sum().backward()
    optimizer.step()  # <- eps is 0 in f16
    print(weight.sum().item())


def scores_overflow():
    query = torch.full((2, 8, 64), 1.0 if fixed else 40.0).half()
    scores = torch.baddbmm(torch.empty(2, 8, 8, dtype=torch.half), query, query.mT, beta=0)  # <- the scores
    print(scores.softmax(-1).sum().item())


def tokens_arrive_on_the_side():
    table, tokens, side = nn.Embedding(100, 8), torch.arange(50, device="cpu").pin_memory(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        tokens = tokens.cuda(non_blocking=True)  # <- prefetched
    if fixed:
        torch.cuda.current_stream().wait_stream(side)
    table(tokens)  # <- looked up
    torch.cuda.synchronize()


def row_masked_whole():
    mask = torch.ones(8, 8, dtype=torch.bool).triu(1 if fixed else 0)
    weights = torch.randn(8, 8).masked_fill(mask, -math.inf).softmax(-1)  # <- masked whole
    print(weights.sum().item())


def in_a_strided_view():
    grid = torch.ones(6, 50, 70, 9, dtype=torch.bfloat16)
    grid[0, 0, 0, 0] = math.nan
    grid[4, 20, 33, 6] = 2 if fixed else -2
    grid[1:, ::2, 3:60:3, 1:8].log_()  # <- strided
    print(grid[1:].double().cpu().sum().item())


def in_triton():
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def invert(source, target, count, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(target + at, 1 / tl.load(source + at, at < count).to(tl.float32), at < count)

    source = torch.arange(1 if fixed else 0, 1000).bfloat16()
    target = torch.empty_like(source)
    invert[(4,)](source, target, len(source), BLOCK=256)  # <- a Triton kernel
    print(target.sum().item())


def in_compiled_code():
    function = torch.compile(lambda x, w: (x @ w).exp().sum(-1))
    weight = torch.full((64, 64), 0.1)
    for scale in (1, 1, 1 if fixed else 100):
        print(function(torch.full((32, 64), float(scale)), weight).sum().item())  # <- compiled


def in_torchscript():
    @torch.jit.script
    def scripted(x, y):
        return (x * y).log() + y

    print(scripted(torch.ones(8), torch.full((8,), 1.0 if fixed else -1.0)).sum().item())  # <- scripted


def in_a_graph():
    model, static = perceptron().half(), torch.ones(4, 64).half()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side), torch.no_grad():
        model(static)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), torch.no_grad():
        result = model(static.exp())  # <- captured
    for value in (1, 2, 3 if fixed else 12, 4):
        static.fill_(value)
        graph.replay()  # <- replayed
        print(result.sum().item())


def given_by_the_host():
    batch = torch.ones(32, 64, device="cpu")
    batch[3, 5] = 0 if fixed else math.nan
    print(perceptron()(batch.cuda()).sum().item())  # <- from the host


def deliberate_infinities():
    scores = torch.randn(4, 16, 16).half()
    allowed = torch.ones(16, 16).tril()
    for mask in (
        allowed.log().half(),
        torch.zeros(16, 16).half().masked_fill(allowed == 0, torch.finfo(torch.half).min),
    ):
        print((scores * 30 + mask).softmax(-1).sum().item())
    print(torch.nan_to_num(allowed / allowed).sum().item())
    print(torch.where(allowed > 0, 1 / allowed, 0).sum().item())
    print(torch.full((8,), math.nan).nanmean().isnan().item(), torch.full((8,), math.inf).min().item())
    stale = [torch.full((4096,), -1), torch.full((4096,), 1e38)]
    del stale
    cache = torch.empty(8192).half()
    cache[:100] = 1
    print(torch.cat([cache, torch.empty(4096).half()])[:100].sum().item())


def scaler_skips_steps():
    for fused in (False, True):
        model = perceptron()
        optimizer = torch.optim.AdamW(model.parameters(), fused=fused)
        scaler = torch.amp.GradScaler(init_scale=2.0**30)
        for _ in range(20):
            with torch.autocast("cuda", torch.half):
                loss = model(torch.randn(32, 64)).float().square().mean()
            scaler.scale(loss).backward()
            scaler.unscale_(optimizer)
            nn.utils.clip_grad_norm_(model.parameters(), 1).item()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        assert scaler.get_scale() < 2.0**25


def side_stream_reads_too_soon():
    x, side = torch.zeros(1024), torch.cuda.Stream()
    torch.cuda.synchronize()
    x.fill_(3)  # <- written on the default stream
    if fixed:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        (x + 1).mul_(x)  # <- read on the side
    torch.cuda.synchronize()


def record_stream_is_missing():
    side = torch.cuda.Stream()
    x = torch.ones(1 << 20)  # <- lent to the side
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        total = x.sum()
    if fixed:
        x.record_stream(side)
    del x
    other = torch.zeros(1 << 20)  # <- takes its memory
    torch.cuda.synchronize()
    return total, other


def pinned_batch_is_overwritten():
    staging = torch.zeros(1 << 16, device="cpu").pin_memory()
    for batch in range(4):
        staging.fill_(batch)
        staging.to("cuda", non_blocking=True)  # <- still to be read
        if fixed:
            torch.cuda.current_stream().synchronize()
    torch.cuda.synchronize()


def slices_on_streams():
    shared, image = torch.randn(256, 256), torch.zeros(256, 256)
    streams = [torch.cuda.Stream() for _ in range(4)]
    for number, stream in enumerate(streams):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            columns = slice(64 * number, 64 * number + 64)
            image[:, columns] += shared @ shared[:, columns]
    torch.cuda.synchronize()


def loader_with_prefetch():
    torch.set_default_device("cpu")
    data = torch.utils.data.TensorDataset(torch.randn(512, 3, 16, 16))
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Flatten(2), nn.LSTM(196, 32, 2)).cuda()
    optimizer, side = torch.optim.Adam(model.parameters()), torch.cuda.Stream()
    for (batch,) in torch.utils.data.DataLoader(data, 32, num_workers=2, pin_memory=True):
        with torch.cuda.stream(side):
            batch = batch.cuda(non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        batch.record_stream(torch.cuda.current_stream())
        model(batch)[0].square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def data_parallel():
    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    model = nn.parallel.DistributedDataParallel(perceptron())
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(5):
        model(torch.randn(32, 64)).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.distributed.destroy_process_group()


def transformers_under_autocast():
    from transformers import LlamaConfig, LlamaForCausalLM

    tokens = torch.randint(500, (4, 48))
    mask = (torch.arange(48) >= torch.tensor([0, 5, 9, 0])[:, None]).long()
    for attention, dtype in (("sdpa", torch.bfloat16), ("sdpa", torch.half), ("eager", torch.half)):
        sizes = {"vocab_size": 500, "hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4}
        model = LlamaForCausalLM(LlamaConfig(**sizes, num_hidden_layers=2, attn_implementation=attention))
        optimizer = torch.optim.AdamW(model.parameters())
        scaler = torch.amp.GradScaler(init_scale=2.0**24, enabled=dtype == torch.half)
        for step in range(10):
            with torch.autocast("cuda", dtype):
                loss = model(tokens, attention_mask=mask if step % 2 else None, labels=tokens).loss
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
        assert math.isfinite(loss.item())
        model.generate(tokens, attention_mask=mask, max_new_tokens=8, do_sample=True, top_k=20, top_p=0.9)


def compiled_training_in_graphs():
    model = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    mask = nn.Transformer.generate_square_subsequent_mask(24, device="cuda")
    compiled, optimizer = torch.compile(model, mode="reduce-overhead"), torch.optim.AdamW(model.parameters())
    for _ in range(6):
        with torch.autocast("cuda", torch.bfloat16):
            compiled(torch.randn(4, 24, 64), mask).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


globals()[sys.argv[1]]()
