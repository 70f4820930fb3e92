"""An edit recompiles the kernels that use what was edited, and no others."""

import subprocess
import sys

import pytest

STEPS = """
import collections
import numpy as np
from taxastream.base.jit import step

TABLE = np.arange(2000)
OFFSET = 1
Pair = collections.namedtuple("Pair", "first second")

@step
def looked_up(at):
    'From the table.'
    return TABLE[at] * 2
"""
KERNELS = """
import steps
from steps import looked_up
from taxastream.base.jit import kernel

@kernel
def by_step(at):
    return looked_up(at)

@kernel
def by_module(at):
    return at + steps.OFFSET

@kernel
def alone(at):
    return at * 3

@kernel
def of_pair(pair):
    return pair.first

arguments = {by_step: 1000, by_module: 1000, alone: 1000, of_pair: steps.Pair(first=1, second=2)}
print(*(f"{each(given)}{'!' * bool(each.stats.cache_misses)}" for each, given in arguments.items()))
"""


def results(folder, old="", new=""):
    """Each kernel's result, with ! if it was compiled."""
    (folder / "steps.py").write_text(STEPS.replace(old, new))
    (folder / "kernels.py").write_text(KERNELS.replace(old, new))
    command = [sys.executable, "-B", "-c", "import kernels"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    assert results(folder) == "2000! 1001! 3000! 1!"
    return folder


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("    'From the table.'", "    'Twice the entry.'\n    # and a line more", "2000 1001 3000 1"),
        ("* 2", "* 4", "4000! 1001 3000 1"),
        ("np.arange(2000)", "np.arange(2000) + (np.arange(2000) == 1000)", "2002! 1001 3000 1"),
        ("OFFSET = 1", "OFFSET = 2", "2000 1002! 3000 1"),
        ("* 3", "* 5", "2000 1001 5000! 1"),
        ("first second", "second first", "2000 1001 3000 1!"),
    ],
    ids=["prose", "step", "table", "constant", "kernel", "fields"],
)
@pytest.mark.slow
def test_an_edit_recompiles_what_it_touches(compiled, old, new, expected):
    assert results(compiled, old, new) == expected
