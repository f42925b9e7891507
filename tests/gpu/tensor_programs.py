"""Programs for test_tensors.py. The first argument names one."""

import json
import os
import subprocess
import sys
import tempfile

import torch
from torch_programs import Training

kept = []


def compare(moment):
    """Prints what PyTorch counts beside what cudawatch's journal has by now."""
    torch.cuda.synchronize()
    clean = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    command = [sys.argv[2], "report", os.environ["CUDAWATCH_OUTPUT"], "--format", "json"]
    (process,) = json.loads(subprocess.check_output(command, env=clean))["processes"]
    seen = sum(context["tensors"]["live_bytes"] for context in process["contexts"])
    print("compared", moment, torch.cuda.memory_allocated(), seen)


def totals():
    run = Training(capturable=True)
    compare("model")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(5):
            run.step()
    compare("training")
    graph = torch.cuda.CUDAGraph()
    run.optimizer.zero_grad()
    with torch.cuda.graph(graph):
        loss = run.step()
    graph.replay()
    compare("graph")
    del graph, loss, run
    compare("end")


def kept_losses():
    run, history = Training(), {"losses": kept}
    inputs = torch.randn(32, 64, 128, device="cuda")
    for _ in range(40):
        history["losses"].append(run.layer(inputs).square().mean())  # <- keeps its graph


def step_too_large():
    run = Training()
    run.step()
    run.layer(torch.randn(2048, 128, 128, device="cuda")).sum().backward()


def fragmented_pool():
    blocks = [torch.empty(20 << 20, dtype=torch.uint8, device="cuda") for _ in range(45)]
    del blocks
    pieces = [torch.empty(2 << 20, dtype=torch.uint8, device="cuda") for _ in range(450)]
    pieces = pieces[::10]
    torch.empty(400 << 20, dtype=torch.uint8, device="cuda")


def replay_after_free():
    scale = torch.ones(1024, device="cuda")  # <- made before the capture
    values = torch.ones(1024, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = (values * scale).sin()
    graph.replay()
    scale = scale * 2  # <- rebinds it
    graph.replay()
    print(result.sum().item())


def memory_tools():
    torch.cuda.memory._record_memory_history()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        kept.append(torch.ones(1 << 20, device="cuda"))
    print("profiler", max(event.device_memory_usage for event in profile.events()))
    print("snapshot", max(event["size"] for event in torch.cuda.memory._snapshot()["device_traces"][0]))


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"vocab_size": 4000, "hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 24}
    return LlamaForCausalLM(LlamaConfig(**sizes, num_attention_heads=8, pad_token_id=0)).cuda()


def transformers_model():
    model = llama()
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(25):
        tokens = torch.randint(1, 4000, (8, 64 + 4 * step), device="cuda")
        with torch.autocast("cuda", torch.bfloat16):
            model(tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.eval().generate(tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=30)


def kept_hidden_states():
    model, tokens = llama(), torch.randint(1, 4000, (16, 128), device="cuda")
    with torch.no_grad():
        for _ in range(30):
            kept.append(model(tokens, output_hidden_states=True).hidden_states[3])  # <- keeps a layer's output


def timm_model():
    import timm

    model = timm.create_model("resnet50").cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    for _ in range(25):
        model(torch.randn(16, 3, 128, 128, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


def lightning_trainer():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net = torch.nn.Sequential(*(torch.nn.Linear(1024, 1024) for _ in range(30)))

        def training_step(self, batch):
            self.log("loss", loss := self.net(batch).square().mean(), on_epoch=True)
            return loss

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    with tempfile.TemporaryDirectory() as folder:
        trainer = lightning.Trainer(max_epochs=2, devices=1, default_root_dir=folder, enable_progress_bar=False)
        trainer.fit(Module(), torch.utils.data.DataLoader(torch.randn(16384, 1024), 1024))


def compiled_with_graphs():
    run = Training()
    run.layer = torch.compile(run.layer, mode="reduce-overhead")
    losses = [run.step().item() for _ in range(30)]
    assert losses[-1] < losses[0], losses
    print(f"loss {losses[-1]:.3f}")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
