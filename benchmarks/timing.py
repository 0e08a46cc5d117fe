"""Time whole commands, children included."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

REGNUM = str(Path(sys.executable).with_name("regnum"))
ONE_THREAD = ["env", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"]
_LONG_ENOUGH_SECONDS = 15  # a command that takes longer is run once


@dataclass(frozen=True)
class Timing:
    cpu: float  # user + system seconds
    wall: float
    megabytes: float  # the peak of the largest process
    own_megabytes: float = 0.0  # that of the command's own process, where /proc tells it
    last_line: str = ""  # of standard error


def measure(
    command: Sequence[str | Path], environment: Mapping[str, str] | None = None, folder: Path | None = None
) -> Timing:
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=errors, env={**os.environ, **(environment or {})}, cwd=folder
        )
        peaks = [0.0]
        threading.Thread(target=_watch_peak, args=(process.pid, peaks), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        said = errors.read()[-2000:].decode(errors="replace").strip()
    if process.returncode:
        raise SystemExit(f"{command[0]} ended with {process.returncode}:\n{said}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Timing(usage.ru_utime + usage.ru_stime, wall, megabytes, peaks[-1], said.rpartition("\n")[2])


def _watch_peak(pid: int, peaks: list[float]) -> None:
    with suppress(OSError, IndexError):  # the process has ended
        while True:
            peaks.append(int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3)
            time.sleep(0.2)


class Bench:
    """Prints a Markdown table, a row as soon as it is measured."""

    def __init__(self, scratch: Path, repeats: int) -> None:
        self.scratch, self.repeats = scratch, repeats
        self.results = scratch / "results"

    def heading(self, title: str) -> None:
        print(f"\n### {title}\n\n| Command | CPU s | Wall s | Peak MB | Ratio |\n|---|--:|--:|--:|---|", flush=True)

    def median(self, command: Sequence[str | Path], *, keep_results: bool = False) -> Timing:
        timings = []
        for _ in range(self.repeats):
            if not keep_results:
                self.clear()
            timings.append(measure(command))
            if timings[0].cpu > _LONG_ENOUGH_SECONDS:
                break
        return sorted(timings, key=lambda timing: timing.cpu)[len(timings) // 2]

    def clear(self) -> None:
        shutil.rmtree(self.results, ignore_errors=True)

    def row(self, label: str, timing: Timing, ratio: str = "") -> Timing:
        print(f"| {label} | {timing.cpu:.2f} | {timing.wall:.2f} | {timing.megabytes:.0f} | {ratio} |", flush=True)
        return timing

    def peer(
        self, label: str, program: str, command: Sequence[str | Path], ours: Timing, outcome: Callable[[], str] = str
    ) -> None:
        if not shutil.which(program):
            print(f"| {label} | | | | {program} is not installed |", flush=True)
            return
        timing = self.median(command, keep_results=True)
        self.row(label, timing, f"{timing.cpu / ours.cpu:.2f} x regnum's CPU{outcome()}")
