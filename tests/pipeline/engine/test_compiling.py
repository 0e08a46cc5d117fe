import os
import signal
import subprocess
import sys

import psutil
import pytest

# Two small packages of kernels, and no guard around the script.
SCRIPT = """
import sys
import dask.system
import psutil
import regnum.kernels.domains.cross_entropy
import regnum.kernels.substitution.norms
from regnum.kernels import jit
from regnum.pipeline.engine.compiling import compiling
from regnum.pipeline.engine.progress import Progress

dask.system.CPU_COUNT = 2
print("script", len(jit.uncompiled_kernels()), flush=True)
{before}
with compiling(Progress(quiet=False)):
    helpers = psutil.Process().children()
    {within}
print("left", len(jit.uncompiled_kernels()), len(psutil.Process().children()))
"""


@pytest.fixture
def start(tmp_path):
    def start(before="", within="", **environment):
        (tmp_path / "script.py").write_text(SCRIPT.format(before=before, within=within))
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(tmp_path)} | environment
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen([sys.executable, tmp_path / "script.py"], env=env, text=True, **pipes)

    return start


def test_a_helper_fills_the_cache_without_running_the_script(start):
    out, said = start(within="helpers[0].wait(); print('then', len(jit.uncompiled_kernels()))").communicate()
    first, *rest = out.splitlines()
    assert first != "script 0"
    assert rest == ["then 0", "left 0 0"]
    assert said.startswith("Compiling")
    assert start(within="print(helpers)").communicate() == ("script 0\n[]\nleft 0 0\n", "")


def test_what_was_claimed_and_never_finished_is_compiled_in_the_end(start):
    lose_every_claim = "import regnum.pipeline.engine.compiling as c; c._work_through = lambda queue, *_: queue.read()"
    out, _ = start(before=lose_every_claim, within="helpers[0].kill()").communicate()
    assert out.endswith("left 0 0\n")


def test_an_interrupt_ends_the_helpers(start):
    with start(
        within="print(helpers[0].pid, flush=True); import time; [time.sleep(0.1) for _ in range(600)]"
    ) as script:
        script.stdout.readline()
        helper = psutil.Process(int(script.stdout.readline()))
        script.send_signal(signal.SIGINT)
        script.wait()
    assert not helper.is_running()


def test_without_a_cache_nothing_is_compiled_ahead(start, tmp_path):
    (blocked := tmp_path / f"regnum-{os.getuid()}").touch()
    out, said = start(within="print(helpers)", NUMBA_CACHE_DIR=str(blocked / "cache")).communicate()
    first, helpers, last = out.splitlines()
    assert (helpers, last) == ("[]", f"left {first.split()[1]} 0")
    assert "NUMBA_CACHE_DIR" in said
