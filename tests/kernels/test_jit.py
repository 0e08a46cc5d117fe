import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from regnum.kernels import jit
from regnum.kernels.text import scans

PROBE = """
import numba
from regnum.kernels import jit
from regnum.kernels.text.spans import Spans
before = numba.config.CACHE_DIR
assert Spans.of(["a b"]).first_word().to_list() == ["a"]
assert numba.config.CACHE_DIR == before
print(jit.cache_folder())
"""


def cache_used(tmp_path, **environment):
    env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | {"TMPDIR": str(tmp_path)} | environment
    return subprocess.check_output([sys.executable, "-c", PROBE], env=env, text=True, cwd=tmp_path).strip()


def test_without_a_writable_home_the_cache_is_a_private_temporary_folder(tmp_path):
    (tmp_path / "file").touch()
    folder = Path(cache_used(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache")))
    assert folder.parent == tmp_path / f"regnum-{os.getuid()}"
    assert folder.parent.stat().st_mode & 0o077 == 0


def test_with_nowhere_to_write_kernels_still_run(tmp_path):
    (tmp_path / f"regnum-{os.getuid()}").touch()
    assert cache_used(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / f"regnum-{os.getuid()}" / "cache")) == "None"


def test_editing_a_helper_in_another_file_changes_the_cache_folder(tmp_path):
    copy = shutil.copytree(Path(jit.__file__).parent, tmp_path / "regnum" / "kernels")
    before = cache_used(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    with open(copy / "simd" / "lanes.py", "a") as file:
        file.write("# edited\n")
    assert cache_used(tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")) != before


def test_a_cached_kernel_is_loaded_without_the_compiler_which_still_works_afterwards():
    scans.find_blanks.compile()
    script = """
import sys, numba
from regnum.kernels.text import scans
assert scans.find_blanks.compile().stats.cache_hits and "numba.np.arraymath" not in sys.modules
assert numba.njit(lambda n: sum(range(n)))(4) == 6
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_kernel_takes_no_second_signature():
    strided = np.zeros(4, np.int64)[::2]
    with pytest.raises(TypeError, match="No matching definition"):
        scans.find_blanks(np.zeros(1, np.uint8), strided, strided, np.zeros(2, np.int64))
