"""An analysis of numbers in files, with a stage of each shape. It shows that the engine needs no biology."""

import errno
import os
import re
import signal
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from regnum.pipeline.engine.driver import run_job
from regnum.pipeline.engine.job import Analysis, Job, Stages
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.resources import Resources
from regnum.pipeline.engine.stages import AggregateStage, GenomeStage, Part, PartStage
from regnum.pipeline.engine.subjects import Reader, Subject, source_at
from regnum.storage.results.arrays import Layout, Tile
from regnum.storage.results.folder import Folder
from regnum.storage.results.schema import GENOME_ID, Array, Column, Kind, Table, to_numpy

VALUE = Column("value", Kind.FLOAT, "A number")
VALUES = Table("toy_values", "A genome", (GENOME_ID, VALUE))
CLADES = Table(
    "toy_clades", "A clade", (Column("clade", Kind.LABEL, "Its initial"), VALUE, Column("draw", Kind.FLOAT, "Random"))
)
TOTAL = Table("toy_total", "All clades", (VALUE,))
GAPS = Array("toy_gaps", "Differences between genomes", "float64")


@dataclass(frozen=True)
class TextReader(Reader):
    name: ClassVar = "read"
    version: ClassVar = 1
    inputs: ClassVar = ("source:text",)

    def read(self, subject, reading):
        text = self.checksum(subject.sources["text"]["path"])
        return text, {"text": text}

    def checksum(self, path):
        return Path(path).read_text()

    def gigabytes(self, subject):
        return 0


@dataclass(frozen=True)
class Parse(GenomeStage):
    name: ClassVar = "toy_values"
    version: ClassVar = 1
    outputs: ClassVar = (VALUES,)

    def run(self, genome):
        if genome == "poison":
            os.kill(os.getpid(), signal.SIGKILL)
        if genome == "sleeper":
            threading.Event().wait()
        if genome == "spinner":  # with the GIL
            re.fullmatch("(a+)+b", "a" * 100)
        if genome == "glutton":
            heap = [np.ones(1 << 22) for _ in range(100)]
            threading.Event().wait(len(heap))
        if genome == "full disk":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        yield VALUES.rows(value=float(genome))


@dataclass(frozen=True)
class Measure(GenomeStage):
    """For a second analysis."""

    name: ClassVar = "toy_lengths"
    version: ClassVar = 1
    outputs: ClassVar = (Table("toy_lengths", "A genome", (GENOME_ID, VALUE)),)

    def run(self, genome):
        yield self.outputs[0].rows(value=len(genome))


@dataclass(frozen=True)
class SumClades(PartStage):
    name: ClassVar = "toy_clades"
    version: ClassVar = 1
    inputs: ClassVar = (VALUES,)
    outputs: ClassVar = (CLADES,)

    def parts(self, inputs):
        ids = inputs.genomes(VALUES.name)
        return [
            Part(clade, tuple(each for each in ids if each[0] == clade)) for clade in sorted({each[0] for each in ids})
        ]

    def run(self, inputs, part, random):
        values = to_numpy(inputs.read(VALUES.name, genomes=part.genomes)["value"])
        yield CLADES.rows(clade=part.label, value=values.sum(), draw=random.random())


@dataclass(frozen=True)
class AllPairs(PartStage):
    name: ClassVar = "toy_gaps"
    version: ClassVar = 1
    inputs: ClassVar = (VALUES,)
    outputs: ClassVar = (GAPS,)

    def parts(self, inputs):
        n_tiles = -(-len(inputs.genomes(VALUES.name)) // 4)
        return [Part(str(index), index=index) for index in np.ndindex(n_tiles, n_tiles)]

    def layouts(self, inputs):
        ids = inputs.genomes(VALUES.name)
        return {GAPS: Layout({"genome_id": ids, "other": ids}, tile=(4, 4), chunk=(2, 2))}

    def run(self, inputs, part, random):
        values = to_numpy(inputs.read(VALUES.name)["value"])
        yield Tile(GAPS, part.index, np.subtract.outer(*(values[4 * i : 4 * i + 4] for i in part.index)))


@dataclass(frozen=True)
class Total(AggregateStage):
    name: ClassVar = "toy_total"
    version: ClassVar = 1
    inputs: ClassVar = (CLADES,)
    outputs: ClassVar = (TOTAL,)

    def run(self, inputs, part, random):
        yield TOTAL.rows(value=to_numpy(inputs.read(CLADES.name)["value"]).sum())


TOY = Analysis("toy", {}, lambda _: Stages(TextReader(), (Parse(),), (SumClades(), AllPairs(), Total())))


def run_toy(inputs, values, output, analyses=(TOY,), **resources):
    inputs.mkdir(exist_ok=True)
    for name, value in values.items():
        (inputs / name).write_text(str(value))
    subjects = [Subject(name, {"text": source_at(str(inputs / name))}) for name in values]
    return run_job(
        Job("toy", analyses, subjects, {}, across_genomes=lambda _: TOY.stages({}).across_genomes),
        Folder.at(output),
        Resources(**resources),
        Progress(quiet=True),
    )
