"""Finds the variable that keeps the tensors which pile up. It runs inside the watched program, as that exits.

It follows references as the garbage collector does, so none of the program's own code runs and nothing changes.
"""

import gc
import json
import os
import sys
import time
import traceback
import types
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

SECONDS = 3
LARGEST_CONTAINER = 2_000_000
SEQUENCES = (list, tuple, deque)

Root = tuple[Any, str, str]  # the value, its name, and whose that name is


def fields_of(value: Any) -> dict[str, Any]:
    """An object's attributes, without its own __getattribute__."""
    fields = {}
    for kind in type.__dict__["__mro__"].__get__(type(value)):
        for name, slot in type.__dict__["__dict__"].__get__(kind).items():
            is_own_dict = name == "__dict__" and type(slot) is types.GetSetDescriptorType
            if is_own_dict or type(slot) is types.MemberDescriptorType:
                try:
                    fields[name] = slot.__get__(value)
                except AttributeError:
                    continue
    return fields


def is_users(namespace: dict[str, Any]) -> bool:
    file = namespace.get("__file__")
    if type(file) is not str:
        return namespace.get("__name__") == "__main__"
    return "-packages/" not in file and not file.startswith(os.path.dirname(json.__file__).rpartition("/")[0])


def globals_in(namespaces: list[dict[str, Any]]) -> Iterator[Root]:
    for namespace in namespaces:
        # By now Python has removed the main module's __file__.
        file = namespace.get("__file__") or fields_of(namespace.get("__loader__")).get("__dict__", {}).get("path")
        owner = os.path.basename(file or "the program") if is_users(namespace) else namespace.get("__name__")
        yield from ((value, name, f"a global of {owner}") for name, value in list(namespace.items()))


def locals_of_the_crash() -> Iterator[Root]:
    for frame, _ in traceback.walk_tb(getattr(sys, "last_traceback", None)):
        owner = f"a local variable of {frame.f_code.co_name} in {os.path.basename(frame.f_code.co_filename)}"
        if frame.f_code.co_name != "<module>":
            yield from ((value, name, owner) for name, value in list(frame.f_locals.items()))


class Search:
    """Breadth first, so that each tensor gets the shortest of its names."""

    def __init__(self, wanted: dict[int, str], namespaces: list[dict[str, Any]]) -> None:
        self.wanted = wanted
        self.deadline = time.monotonic() + SECONDS
        self.torch, self.cupy = sys.modules.get("torch"), sys.modules.get("cupy")
        self.parents: dict[int, Any] = dict.fromkeys(map(id, namespaces))
        self.roots: dict[int, Root] = {}
        self.found: dict[str, list[Any]] = defaultdict(list)
        self.with_graph: list[Any] = []

    def has_time(self) -> bool:
        return time.monotonic() < self.deadline

    def consider(self, value: Any) -> None:
        address = None
        if self.torch and issubclass(type(value), self.torch.Tensor):
            base = self.torch.Tensor
            if base.grad_fn.__get__(value) is not None:
                self.with_graph.append(value)
            address = base.untyped_storage(value).data_ptr()
        elif self.cupy and type(value) is self.cupy.ndarray:
            address = value.data.mem.ptr
        if address in self.wanted:
            self.found[self.wanted.pop(address)].append(value)

    def walk(self, roots: Iterator[Root]) -> None:
        queue: deque[Any] = deque()

        def reach(value: Any, parent: Any) -> bool:
            is_new = id(value) not in self.parents and not issubclass(type(value), (types.ModuleType, str, int, float))
            if is_new:
                self.parents[id(value)] = parent
                queue.append(value)
            return is_new

        for root in roots:
            if reach(root[0], None):
                self.roots[id(root[0])] = root
        while queue and self.wanted and self.has_time():
            value = queue.popleft()
            try:
                self.consider(value)
            except Exception:  # a sparse, traced or half-made tensor has no address
                continue
            if type(value) not in (*SEQUENCES, dict, set) or len(value) <= LARGEST_CONTAINER:
                for child in gc.get_referents(value):
                    reach(child, value)

    def chain_to(self, value: Any) -> list[Any]:
        chain = [value]
        while self.parents[id(chain[-1])] is not None and len(chain) < 1000:
            chain.append(self.parents[id(chain[-1])])
        return chain[::-1]

    def keeper_of(self, tensors: list[Any]) -> str:
        """Names the innermost object that holds most of them."""
        chains = [self.chain_to(tensor) for tensor in tensors[:: max(1, len(tensors) // 1000)]]
        holds = Counter(id(link) for chain in chains for link in chain)
        shared = ([link for link in chain if holds[id(link)] >= 0.7 * len(chains)] for chain in chains)
        chain = max(shared, key=len)
        if not chain or id(chain[0]) not in self.roots:
            return ""
        _, name, owner = self.roots[id(chain[0])]
        return f"the {type(chain[-1]).__name__} `{(name + path_along(chain))[:200]}`, {owner}"

    def graph_size(self, tensor: Any, seen: set[Any]) -> int:
        """The nodes behind it that are not in `seen` yet."""
        before, nodes = len(seen), [self.torch.Tensor.grad_fn.__get__(tensor)] if self.torch else []
        while nodes and self.has_time():
            node = nodes.pop()
            if node is not None and node not in seen:
                seen.add(node)
                nodes.extend(following for following, _ in node.next_functions)
        return len(seen) - before

    def keeper_of_graphs(self, steps: int) -> str:
        """What autograd saves has no Python object. A variable with a node for each step presumably holds it."""
        seen: set[Any] = set()
        by_root: dict[int, list[Any]] = defaultdict(list)
        nodes: Counter[int] = Counter()
        largest: dict[int, tuple[int, Any]] = {}
        for tensor in self.with_graph:
            root, size = id(self.chain_to(tensor)[0]), self.graph_size(tensor, seen)
            by_root[root].append(tensor)
            nodes[root] += size
            largest[root] = max(largest.get(root, (0, tensor)), (size, tensor), key=lambda pair: pair[0])
        if not nodes or nodes.most_common(1)[0][1] < max(steps, len(seen) / 2):
            return ""
        ((root, count),) = nodes.most_common(1)
        return self.keeper_of([largest[root][1]] if largest[root][0] > 0.7 * count else by_root[root])


def path_along(chain: list[Any]) -> str:
    path, in_own_dict = "", False
    for parent, child in zip(chain, chain[1:], strict=False):
        is_dict = issubclass(type(parent), dict)
        names = [key for key, value in dict.items(parent) if value is child] if is_dict else []
        fields = fields_of(parent)
        own_dict = fields.get("__dict__")
        if issubclass(type(parent), type):
            own_dict = child if type(child) is dict else None
        if type(own_dict) is dict:
            fields |= own_dict
        attributes = [name for name, value in fields.items() if value is child and type(name) is str]
        if child is own_dict:
            pass
        elif names and type(names[0]) in (str, int):
            path += f".{names[0]}" if in_own_dict else f"[{names[0]!r}]"
        elif attributes:
            path += f".{attributes[0]}"
        elif type(parent) in SEQUENCES:
            path += next(f"[{index}]" for index, item in enumerate(parent) if item is child)
        else:
            path += "[...]"
        in_own_dict = child is own_dict
    return path


def answer(question: str) -> str:
    asked = json.loads(question)
    counts = Counter(stack for _, stack in asked["tensors"])
    modules = [module for module in list(sys.modules.values()) if issubclass(type(module), types.ModuleType)]
    namespaces = [vars(types.ModuleType)["__dict__"].__get__(module) for module in modules]
    search = Search(dict(asked["tensors"]), namespaces)

    def keepers() -> Iterator[dict[str, Any]]:
        of_graphs = None
        for stack, count in counts.items():
            is_direct = len(search.found[stack]) >= max(2, count / 2)
            if not is_direct and of_graphs is None:
                of_graphs = search.keeper_of_graphs(max(asked["steps"].values()))
            if phrase := search.keeper_of(search.found[stack]) if is_direct else of_graphs:
                yield {"stack": int(stack), "phrase": phrase, "through_graph": not is_direct}

    # A tensor's subclass, or a mode that is still on, would otherwise get each of our calls.
    with search.torch._C.DisableTorchFunction() if search.torch else nullcontext():
        search.walk(globals_in([namespace for namespace in namespaces if is_users(namespace)]))
        search.walk(locals_of_the_crash())
        found = list(keepers())
        if not found:
            search.walk(globals_in(namespaces))
            found = list(keepers())
    return json.dumps(found, ensure_ascii=False).encode(errors="replace").decode()
