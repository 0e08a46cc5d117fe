"""Metrics that users bring: functions from codon counts, a row per sequence, to a number per sequence."""

import importlib
import os
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from regnum.kernels.arrays import Counts, Floats, Ints2

Metric = Callable[[Ints2], Any]


class MetricError(Exception):
    """A fault of a user's function, in words."""


@dataclass(frozen=True)
class Named:
    """``module:function`` or ``file.py:function``. Each worker loads it for itself."""

    source: str
    function: str
    folder: str  # where the command was run, and its modules are looked for

    @classmethod
    def parse(cls, text: str) -> Named:
        source, _, function = text.rpartition(":")
        if not source or not function.isidentifier():
            raise MetricError(f"the metric {text!r} must be written as module:function or file.py:function")
        return cls(source, function, os.getcwd())

    def load(self) -> Metric:
        path = os.path.join(self.folder, self.source)
        folder = os.path.dirname(path) if path.endswith(".py") else self.folder
        if folder not in sys.path:
            sys.path.append(folder)  # last, so that no file there stands in for an installed library
        try:
            importlib.invalidate_caches()
            names = runpy.run_path(path) if path.endswith(".py") else vars(importlib.import_module(self.source))
        except Exception as error:
            raise MetricError(f"{self.source} cannot be loaded ({type(error).__name__}: {error})") from error
        if not callable(function := names.get(self.function)):
            raise MetricError(f"{self.source} has no function {self.function}")
        metric: Metric = function
        return metric


def loaded(metric: Metric | Named) -> Metric:
    return metric.load() if isinstance(metric, Named) else metric


def apply_metric(name: str, metric: Metric, counts: Counts) -> Floats:
    """The function gets a copy of its own. What is not finite counts as undefined."""
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(metric(np.ascontiguousarray(counts.T, np.int64)), np.float64)
    except Exception as error:
        raise MetricError(f"the metric {name} failed ({type(error).__name__}: {error})") from error
    if values.shape != counts.shape[1:]:
        raise MetricError(
            f"the metric {name} gave the shape {values.shape} for {counts.shape[1]:,} sequences. It is given an array "
            "with a row per sequence and a column per codon, and must return a number for each row"
        )
    return np.where(np.isfinite(values), values, np.nan)
