"""Time each row of each case once at each size, and print a table for each case."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.grid.cases import CASES, Case, Row
from benchmarks.timing import REGNUM, Bench, Timing, measure

_WARM = """import compileall, importlib, pkgutil, regnum.kernels, regnum.pipeline, regnum.storage
for package in (regnum.kernels, regnum.storage, regnum.pipeline):
    compileall.compile_dir(package.__path__[0], quiet=1)  # as pip does for a wheel
for module in pkgutil.walk_packages(regnum.kernels.__path__, "regnum.kernels."):
    importlib.import_module(module.name)
for kernel in regnum.kernels.jit.uncompiled_kernels():
    kernel.compile()"""
_READ = "import pathlib, xopen; [len(xopen.xopen(f, 'rb', threads=0).read()) for f in pathlib.Path('in').rglob('*.*')]"
_READING = Row("Only reading the files", f'python -c "{_READ}"')


def run(bench: Bench, seed: int, kinds: Collection[str] = ()) -> None:
    if not kinds:
        _start_up(bench)
    subprocess.run([sys.executable, "-c", _WARM], check=True)
    for case in CASES:
        if case.kind in kinds or not kinds:
            _table(case, [_inputs(bench, case.kind, size, seed) for size in case.sizes])


def _start_up(bench: Bench) -> None:
    bench.heading("Start-up")
    bench.row("`--help`", bench.median([REGNUM, "--help"]))
    shutil.rmtree(cache := bench.scratch / "kernels", ignore_errors=True)
    os.environ["NUMBA_CACHE_DIR"] = str(cache)
    for label in ("`demo`, which compiles every analysis", "`demo`, compiled"):
        bench.clear()
        bench.row(label, measure([REGNUM, "demo", bench.results]))


def _inputs(bench: Bench, kind: str, size: int, seed: int) -> Path:
    if not (folder := bench.scratch / f"grid{seed}" / f"{kind}{size}").exists():
        subprocess.run([sys.executable, "-m", "benchmarks.grid.inputs", kind, folder, str(size), str(seed)], check=True)
    return folder


def _table(case: Case, folders: list[Path]) -> None:
    sizes = " | ".join(f"{size:,}" for size in case.sizes)
    print(f"\n### {case.what[0].upper()}{case.what[1:]}\n\n| | {sizes} | Growth |\n|---|--:|--:|--:|--:|", flush=True)
    measured = dict[str, list[Timing]]()
    for row in (*case.rows, *[_READING] * (case.kind not in ("nothing", "mirror"))):
        if row.peer and not shutil.which(program := _program(row), path=_path()):
            print(f"| {row.label} | {program} is not installed | | | |", flush=True)
            continue
        timings = [_timed(row, *place, is_first=not measured) for place in zip(folders, case.sizes, strict=True)]
        measured[row.label] = timings
        cells = [f"{each.cpu:.2f} / {each.wall:.2f} / {each.megabytes:.0f}" for each in timings]
        if row.peer:
            ratios = (theirs.cpu / ours.cpu for theirs, ours in zip(timings, measured[row.peer], strict=True))
            cells = [f"{cell} (**{ratio:.2f}**)" for cell, ratio in zip(cells, ratios, strict=True)]
        print(f"| {row.label} | {' | '.join(cells)} | {timings[2].cpu / timings[1].cpu:.1f} |", flush=True)
    for folder in folders:
        _remove(folder, "out*", "first")


def _timed(row: Row, folder: Path, size: int, *, is_first: bool) -> Timing:
    _remove(folder, "out*", *["first"] * is_first)
    if row.needs_results:
        shutil.copytree(folder / "first", folder / "out")
    with _serving(folder / "in") as url:
        timing = measure(["sh", "-c", row.command], {"N": str(size), "MIRROR": url, "PATH": _path()}, folder)
    if is_first and (folder / "out").exists():
        (folder / "out").rename(folder / "first")
    return timing


def _program(peer: Row) -> str:
    return peer.command.rpartition("; do ")[2].split()[0]


def _path() -> str:
    return f"{Path(REGNUM).parent}{os.pathsep}{os.environ['PATH']}"


def _remove(folder: Path, *patterns: str) -> None:
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        (shutil.rmtree if path.is_dir() else os.unlink)(path)


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        """It would break into the tables."""


@contextmanager
def _serving(folder: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
