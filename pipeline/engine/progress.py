"""Progress on standard error: a bar on a terminal, a plain line now and then in a log file."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from regnum.storage.wording import duration, printable

LINE_EVERY_SECONDS = 10.0

Advance = Callable[[int, int, float], None]  # items done, items failed and work done, each so far


class Progress:
    def __init__(self, *, quiet: bool) -> None:
        self._quiet = quiet

    def say(self, *lines: str) -> None:
        for line in () if self._quiet else lines:
            print(printable(line), file=sys.stderr, flush=True)

    @contextmanager
    def track(self, label: str, n_items: int, work: float) -> Iterator[Advance]:
        """Time left is judged by the share of `work` done, since genomes differ a thousandfold in size."""
        started = time.monotonic()

        def describe(n_done: int, n_failed: int, work_done: float) -> str:
            line = f"{n_done:,} of {n_items:,} done" + (f", {n_failed:,} failed" if n_failed else "")
            if work_done and n_done + n_failed < n_items:
                line += f", about {duration((time.monotonic() - started) * max(work / work_done - 1, 0))} left"
            return line

        if self._quiet or not sys.stderr.isatty():
            due = started + LINE_EVERY_SECONDS

            def log(n_done: int, n_failed: int, work_done: float) -> None:
                nonlocal due
                if time.monotonic() >= due:
                    due = time.monotonic() + max(LINE_EVERY_SECONDS, (time.monotonic() - started) / 20)
                    self.say(f"{time.strftime('%H:%M:%S')} {label}: {describe(n_done, n_failed, work_done)}")

            yield log
            return

        from rich import console, progress

        columns = (label, progress.BarColumn(), "{task.description}", progress.TimeElapsedColumn())
        with progress.Progress(
            *columns, console=console.Console(stderr=True), transient=True, refresh_per_second=2
        ) as bar:
            row = bar.add_task(describe(0, 0, 0), total=work)
            yield lambda *so_far: bar.update(row, completed=so_far[2], description=describe(*so_far))
