"""A folder per analysis. Each holds its stages and tables; none imports another."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regnum.pipeline.engine.job import Analysis

NAMES = ("codon",)


def load(name: str) -> "Analysis":
    analysis: Analysis = import_module(f"{__name__}.{name}.analysis").ANALYSIS
    return analysis
