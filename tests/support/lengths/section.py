"""Its section of the report."""

from regnum.pipeline.report.blocks import Listing, Section
from regnum.pipeline.report.source import Source


def section(source: Source) -> Section:
    rows = source.frame("FROM lengths_long ORDER BY genome_id")
    return Section("Gene lengths", [], [Listing("lengths_long", "Long genes", "In each genome.", rows)])
