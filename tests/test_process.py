"""The package in a process: imports, threads, forks, memory, the command and the examples."""

import doctest
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import samebits as sb

ROOT = Path(__file__).parent.parent
X = np.random.default_rng(0).normal(size=(500, 1000)).astype(np.float32)


def python(code, **environment):
    command = [sys.executable, "-c", f"import sys, numpy as np, samebits as sb\n{code}"]
    done = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_importing_and_calling_loads_no_framework():
    code = "sb.sum([1.0]); print({'torch', 'jax', 'tensorflow', 'ml_dtypes'} & set(sys.modules))"
    assert python(code) == "set()"


def test_the_environment_sets_threads_and_isa_but_not_bits():
    code = "print(sb.get_isa(), sb.get_num_threads(), end=' ')\n"
    code += "print(sb.fingerprint(sb.softmax(np.arange(9e4) / 9e3)))"
    expected = sb.fingerprint(sb.softmax(np.arange(9e4) / 9e3))
    assert python(code, SAMEBITS_ISA="scalar", SAMEBITS_THREADS="3") == f"scalar 3 {expected}"


def test_many_threads_may_call_while_the_count_changes():
    expected, before = sb.fingerprint(sb.softmax(X)), sb.get_num_threads()

    def work(index):
        sb.set_num_threads(1 + index % 5)
        return sb.fingerprint(sb.softmax(X))

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(100))) == {expected}
    sb.set_num_threads(before)
    assert sb.get_num_threads() == before


def test_other_threads_run_during_a_large_op():
    # With no forced switches, the other thread can run only if the op lets go of the lock.
    large, start, ran = np.broadcast_to(X[0], (200_000, 1000)), threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(start.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        start.set()
        during = any(sb.sum(large) is not None and ran for _ in range(100))
    finally:
        sys.setswitchinterval(interval)
    other.join()
    assert during


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_forked_data_loader_workers_run_threaded_ops():
    code = """
import torch
sb.set_num_threads(4)
x = torch.randn(500, 1000)
def work(_): return sb.fingerprint(sb.softmax(x))
before = work(0)
options = {"num_workers": 2, "collate_fn": work, "multiprocessing_context": "fork"}
loader = torch.utils.data.DataLoader(range(6), **options)
print(set(loader) == {before})
"""
    assert python(code) == "True"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_plain_fork_does_not_use_the_threads_of_pytorch():
    code = """
import os, signal, torch
sb.set_num_threads(2), torch.set_num_threads(2)
x = torch.randn(500, 1000)
before = sb.fingerprint(sb.softmax(x))
if os.fork() == 0:
    signal.alarm(60)
    os._exit(sb.fingerprint(sb.softmax(x)) != before)
print(os.wait()[1])
"""
    assert python(code) == "0"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_dropped_results_are_freed_or_reused():
    code = """
def resident(): return int(open("/proc/self/statm").read().split()[1]) * 4096
rng, x, levels = np.random.default_rng(0), np.ones(2**21, np.float32), []
for _ in range(4):
    for rows, classes in zip(rng.integers(1, 1024, 400), 2 ** rng.uniform(0, 11, 400)):
        logits = x[: rows * int(classes)].reshape(rows, -1)
        sb.cross_entropy_with_grad(logits, np.zeros(rows, int))
        sb.segment_reduce(logits, np.arange(rows) // 3)
    levels.append(resident())
print(levels[-1] - levels[0])
"""
    # The loop makes more than a gigabyte of results.
    assert int(python(code)) < 32e6


def test_the_command_is_installed():
    def run(*arguments):
        command = [Path(sys.executable).with_name("samebits"), *arguments]
        return subprocess.run(command, cwd=ROOT / "examples", capture_output=True, text=True)

    expected = sb.fingerprint(np.load(ROOT / "examples/logits.npy"))
    assert expected in run("hash", "logits.npy").stdout
    assert run("diff", "logits.npy", "labels.npy").returncode == 1


@pytest.mark.parametrize("name", ["", *(name for name in sb.__all__ if not name.isupper())])
def test_docstring_examples(name):
    documented = getattr(sb, name) if name else sb
    assert documented.__doc__
    check_examples(documented.__doc__, name)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_documentation_examples(page):
    blocks = re.findall(r"```pycon\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    check_examples("\n".join(blocks), page)


def check_examples(text, name):
    examples = doctest.DocTestParser().get_doctest(text, {"np": np, "sb": sb}, name, None, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0
