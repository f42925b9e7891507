"""Finds the names that a PyTorch model gives its layers. It runs inside the watched program."""

import gc
import json
import sys


def answer(question: str) -> str:
    """Takes the layers' addresses, and gives a name for each, or "" if it is gone.

    torch.compile may be tracing whatever runs, but leaves alone a call that starts with no tensor or layer. So all of
    this is one function.
    """
    base = sys.modules["torch"].nn.Module
    kinds, parents = {}, {}
    for each in gc.get_objects():
        if issubclass(type(each), base):
            kinds[id(each)] = type(each).__name__
            for name, child in each.__dict__.get("_modules", {}).items():
                parents[id(child)] = (id(each), name)
    names = []
    for layer in json.loads(question):
        path: list[str] = []
        above = layer
        while above in parents and len(path) < 64:
            above, name = parents[above]
            path.insert(0, name)
        kind = kinds.get(layer, "")
        names.append(f"{'.'.join(path)} ({kind})" if path and kind else kind)
    return json.dumps(names)
