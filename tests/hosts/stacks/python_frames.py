"""Checks the Python frames that shim/hosts reads against the running interpreter's own. ctypes releases the GIL."""

import asyncio
import ctypes
import os
import random
import subprocess
import sys
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

probe = ctypes.CDLL(os.environ["HOST_PROBE"])
probe.probe_discover.restype = probe.probe_stack.restype = ctypes.c_char_p
probe.probe_key.restype = probe.probe_key_on_new_thread.restype = ctypes.c_uint64
PROBLEM = probe.probe_discover().decode()
OTHER_VERSIONS = "written for other versions of Python, and run with each of those that is installed"
SUPPORTED = (3, 10) <= sys.version_info[:2] <= (3, 14)


def own_frames():
    frames, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        frames.append(["host", getattr(code, "co_qualname", code.co_name), code.co_filename, str(frame.f_lineno or 0)])
        frame = frame.f_back
    return frames


def capture(native_limit=1000):
    stack, expected = probe.probe_stack(native_limit), own_frames()
    return [line.split("\t") for line in os.fsdecode(stack).splitlines()], expected


def host_only(frames):
    return [frame for frame in frames if frame[0] == "host"]


def run(source, file="<generated>"):
    scope = {"capture": capture, "probe": probe}
    exec(compile(source, file, "exec"), scope)  # noqa: S102
    return scope["result"]


def through_native_code(function):
    results = []
    probe.probe_call_back(ctypes.CFUNCTYPE(ctypes.c_int)(lambda: results.append(function()) or 0))
    return results[0]


@unittest.skipUnless(SUPPORTED, OTHER_VERSIONS)
class KnownVersion(unittest.TestCase):
    maxDiff = None

    def check(self, captured):
        frames, expected = captured
        self.assertEqual(host_only(frames), expected)

    def test_nothing_is_reported_missing(self):
        self.assertEqual(PROBLEM, "")

    def test_generators_and_coroutines(self):
        def generator():
            yield from (capture() for _ in range(1))

        async def inner():
            await asyncio.sleep(0)
            return capture()

        async def outer():
            return await inner()

        self.check(next(generator()))
        self.check(asyncio.run(outer()))

    def test_specialised_constructors_properties_and_destructors(self):
        captured = []

        class Hot:
            def __init__(self):
                captured.append(capture())

            @property
            def value(self):
                return capture()

            def __del__(self):
                captured.append(capture())

        for _ in range(80):
            captured.append(Hot().value)
        for each in captured:
            self.check(each)

    def test_under_a_tracer(self):
        def tracer(*_):
            return tracer

        sys.settrace(tracer)
        try:
            self.check(capture())
        finally:
            sys.settrace(None)

    def test_lines_in_random_code(self):
        choose = random.Random(4)
        statements = [
            "results.append(capture())",
            "results.append(\n\n[0,\n capture()][1]\n)",
            "x = (" + " " * 200 + "len(results))",
            "for _ in range(2):\n\n    results.append(capture())",
            "try:\n    1 / 0\nexcept ZeroDivisionError:\n    results.append(capture())",
            "x = [" + "len(results), " * 150 + "]",
        ]
        source = "result = results = []\n"
        for _ in range(150):
            source += "\n" * choose.choice([0, 0, 1, 2, 40, 130, 5000]) + choose.choice(statements) + "\n"
        for each in run(source):
            self.check(each)

    def test_names_and_paths_of_every_width(self):
        for name in ["größe", "核函数", "𠮷"]:
            self.check(run(f"def {name}(): return capture()\nresult = {name}()", f"/home/{name}/train.py"))
        self.check(run("result = capture()", os.fsdecode(b"/home/not-utf8-\xff.py")))

    def test_frames_sit_among_the_native_ones(self):
        def inner():
            return capture()

        def middle():
            return through_native_code(inner)

        frames, expected = through_native_code(middle)
        self.assertEqual(host_only(frames), expected)
        names = [frame[1].split(".")[-1] if frame[0] == "host" else frame[2] for frame in frames]
        landmarks = ["probe_stack", "capture", "inner", "probe_call_back", "middle", "probe_call_back", "<module>"]
        self.assertEqual([name for name in names if name in landmarks], landmarks)
        # A cold part or a tail-called handler has no dynamic symbol.
        after_groups = {after[2] for at, after in zip(frames, frames[1:]) if (at[0], after[0]) == ("host", "native")}
        self.assertLessEqual(after_groups, {"_PyEval_EvalFrameDefault", ""})
        self.assertEqual(frames[-1][0], "native")

    def test_a_truncated_native_stack_loses_no_python_frame(self):
        for native_limit in range(40):
            self.check(through_native_code(lambda limit=native_limit: capture(limit)))

    def test_a_deep_stack_keeps_its_inner_frames(self):
        def descend(depth):
            return descend(depth - 1) if depth else capture()

        frames, expected = descend(600)
        self.assertEqual(host_only(frames)[:200], expected[:200])

    def test_threads_read_their_own(self):
        together = threading.Barrier(24)

        def work(depth):
            if depth:
                return work(depth - 1)
            together.wait()
            return [capture() for _ in range(5)]

        with ThreadPoolExecutor(together.parties) as pool:
            for captured in pool.map(work, range(together.parties)):
                for each in captured:
                    self.check(each)

    def test_a_thread_unknown_to_python_has_no_frames(self):
        self.assertEqual(probe.probe_key_on_new_thread(), 0)

    def test_autograd_threads_borrow_the_frames_that_called_backward(self):
        def on_thread(name):
            def work():
                ctypes.CDLL(None).prctl(15, name)  # PR_SET_NAME
                frames, own = capture()
                return probe.probe_key(), host_only(frames)[len(own) :]

            with ThreadPoolExecutor(1) as pool:
                return pool.submit(work).result()

        backward = run("def backward(): return capture()[1]\nresult = backward", "/lib/torch/autograd/__init__.py")
        keys = set()
        for call in (lambda: backward(), lambda: (None, backward())[1]):
            caller = call()
            key, borrowed = on_thread(b"pt_autograd_0")
            self.assertEqual(borrowed, caller)
            keys.add(key)
        self.assertEqual(on_thread(b"pt_data_pin")[1], [])
        self.assertEqual(on_thread(b"pt_autograd_0")[1], caller)
        self.assertEqual(on_thread(b"worker")[1], [])  # and now Python has used CUDA from somewhere else
        key, borrowed = on_thread(b"pt_autograd_0")
        self.assertEqual(borrowed, [])
        self.assertEqual(len(keys | {key}), 3)

    def test_key_follows_the_line_of_every_frame(self):
        def key():
            return probe.probe_key()

        first = key()
        second = key()
        self.assertNotIn(0, [first, second])
        self.assertNotEqual(first, second)

    def test_key_follows_contents_and_not_addresses(self):
        def keys(programs):
            return [run(source + "\nresult = f()", file) for source, file in programs]

        count = 100
        body = "return probe.probe_key()"
        by_file = ((f"def f(): {body}", f"file{n:03}.py") for n in range(count))
        by_name = ((f"def g{n:03}(): {body}\nf = g{n:03}", "file.py") for n in range(count))
        by_line = (("def f():" + "\n" * (1 + n) + f" {body}" + "\n" * (count - n), "file.py") for n in range(count))
        for programs in by_file, by_name, by_line:
            self.assertEqual(len(set(keys(programs))), count)
        # The interpreter may move a call within its line while it warms up.
        self.assertEqual(len(set(keys([(f"def f(): {body}", "file.py")] * count)[count // 2 :])), 1)

    def test_a_librarys_code_that_is_known_is_not_taken_for_its_successor_at_that_address(self):
        source = "def f():\n first = probe.probe_key()\n capture()\n return first\nresult = f"
        pairs = []
        for n in range(100):
            function = run(source, f"/site-packages/library/file{n:03}.py")
            pairs.append([function() for _ in range(2)])
            function.__globals__.clear()
        before, after = zip(*pairs[50:])  # once the interpreter has warmed up
        self.assertEqual(before, after)
        self.assertEqual(len(set(after)), 50)

    def test_finalisation_under_daemon_threads(self):
        program = """if True:
            import ctypes, os, threading, time
            probe = ctypes.CDLL(os.environ["HOST_PROBE"])
            probe.probe_discover()
            probe.probe_print_key_at_exit()
            class Late:
                def __del__(self, key=probe.probe_key): key()
            late = Late()
            for _ in range(3):
                threading.Thread(target=lambda: probe.probe_for_ever(), daemon=True).start()
            time.sleep(0.01)
        """
        for _ in range(3):
            done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
            self.assertEqual((done.returncode, done.stdout, done.stderr), (0, "key at exit: 0\n", ""))


@unittest.skipIf(SUPPORTED, OTHER_VERSIONS)
class UnknownVersion(unittest.TestCase):
    def test_falls_back_and_says_so(self):
        self.assertIn(f"Python {sys.version.split()[0]} cannot be read", PROBLEM)
        self.assertEqual(probe.probe_key(), 0)
        frames, _ = capture()
        self.assertEqual({frame[0] for frame in frames}, {"native"})


if __name__ == "__main__":
    unittest.main()
