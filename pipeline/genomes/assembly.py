"""A genome's DNA alone, for an analysis that needs no genes. A bare assembly is spared the calling of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from regnum.pipeline.engine.subjects import SharedRead, Subject
from regnum.pipeline.genomes.reading import FileReader, GenomeFiles
from regnum.storage.formats.annotation import Parts
from regnum.storage.formats.dna import Dna


@dataclass(frozen=True)
class Assembly:
    path: str  # of its main file, for messages
    metadata: Mapping[str, str]
    dna: Dna | None  # None for a genome that is known by its proteins alone
    rrna: Parts | None = None  # where its annotation places rRNA genes
    is_genes: bool = False  # the sequences are those of a file of genes, for lack of an assembly


@dataclass(frozen=True)
class AssemblyReader(FileReader[Assembly]):
    name: ClassVar = "read_dna"
    version: ClassVar = 1
    inputs: ClassVar = ("source:genes", "source:dna")

    def read(self, subject: Subject, reading: SharedRead) -> tuple[Assembly, Mapping[str, str]]:
        files = GenomeFiles.of(subject, reading)
        annotation, dna = files.read_dna()
        if annotation is None or dna:
            rrna = annotation.rrna_parts if annotation else None
            return Assembly(files.main_path, subject.metadata, dna, rrna), files.checksums()
        genes = Dna.of(annotation.cds.ids, annotation.cds.sequences)
        return Assembly(files.main_path, subject.metadata, genes, is_genes=True), files.checksums()
