import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_no_kernel_leaves_its_arrays_on_odd_reads(tmp_path):
    """numba reads the variable when it is imported, so this takes a process of its own."""
    command = [sys.executable, Path(__file__).with_name("odd_reads.py"), tmp_path]
    result = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-4000:]
