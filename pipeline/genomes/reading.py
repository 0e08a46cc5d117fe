"""Read one genome's files into a `Genome`. A source that is there but broken fails; no other stands in for it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

from regnum.kernels.text.spans import Spans
from regnum.pipeline.engine.stages import NOT_IN_KEY, digest
from regnum.pipeline.engine.subjects import LeftOutError, Reader, Recall, SharedRead, Subject
from regnum.pipeline.genomes import calling
from regnum.pipeline.genomes.content import NO_CODONS, ONLY_HITS, check_frames, check_letters
from regnum.pipeline.genomes.genome import Genome
from regnum.pipeline.genomes.selection import REASONS, Rules, select_genes
from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.annotation import Annotation, CodingSequences
from regnum.storage.formats.cds_fasta import parse_cds_fasta
from regnum.storage.formats.compressed import COMPRESSION_SUFFIXES, Stream
from regnum.storage.formats.dna import Chunk, Dna
from regnum.storage.formats.domain_hits import read_domain_hits
from regnum.storage.formats.fasta import dna_chunks, parse_fasta
from regnum.storage.formats.flat_file import read_flat_file
from regnum.storage.formats.gff import read_gff
from regnum.storage.formats.protein_fasta import Proteins, parse_protein_fasta, refuse_shared_ids
from regnum.storage.formats.sequence_report import read_organelles
from regnum.storage.formats.sniff import Format, sniff
from regnum.storage.results.schema import Rows

_CALLING_SECONDS_PER_GIGABYTE = 300.0
_CALLING_VERSION = 2


@dataclass(frozen=True)
class FileReader[G](Reader[G]):
    def checksum(self, path: str) -> str:
        stream = Stream(path)
        for _ in stream.pieces(limits.MAX_STREAMED_BYTES):
            pass
        return stream.checksum

    def gigabytes(self, subject: Subject) -> float:
        return _gigabytes(subject, "genes", "dna")


@dataclass(frozen=True)
class GenomeReader(FileReader[Genome]):
    rules: Rules
    min_genes: int = field(default=0, metadata=NOT_IN_KEY)
    wants_dna: bool = field(default=False, metadata=NOT_IN_KEY)  # a prokaryote's, even if the genes do not need it
    takes_proteins: bool = field(default=False, metadata=NOT_IN_KEY)  # for a genome that has nothing else
    takes_domains: bool = field(default=False, metadata=NOT_IN_KEY)  # a stage that uses them declares source:domains

    name: ClassVar = "read"
    version: ClassVar = 2
    inputs: ClassVar = (
        *(f"source:{role}" for role in ("genes", "dna", "proteins", "organelles")),
        *(f"sheet:{column}" for column in ("genetic_code", "taxon_genetic_code", "taxon_mitochondrial_code")),
    )
    recalls: ClassVar = (calling.CALLED_GENES,)
    side_roles: ClassVar = ("domains",)

    def read(self, subject: Subject, reading: SharedRead) -> tuple[Genome, Mapping[str, str]]:
        files = GenomeFiles.of(subject, reading)
        genome = files.read(self.rules, reading.recall, takes_domains=self.takes_domains)
        if genome.source is Format.PROTEINS and not self.takes_proteins:
            raise InputError(files.main_path, NO_CODONS)
        if self.takes_domains and genome.supplied_proteins:
            refuse_shared_ids(genome.supplied_proteins, files.main_path)
        if subject.is_new and genome.n_genes < self.min_genes:
            raise LeftOutError(f"it has {genome.n_genes:,} genes, and min_genes is {self.min_genes}")
        if self.wants_dna and _gigabytes(subject, "dna") * 1e9 < 2 * calling.MAX_BASES:
            genome = replace(genome, annotation=replace(genome.annotation, dna=genome.dna))
        return genome, files.checksums()

    @property
    def step(self) -> str:
        return "read_domains" if self.takes_domains else self.name

    def inputs_of(self, subject: Subject) -> Sequence[str]:
        """Hits stand for the genes of a genome that has nothing else."""
        return (*self.inputs, "source:domains") if set(subject.sources) == {"domains"} else self.inputs

    def takes(self, roles: Collection[str]) -> bool:
        usable = {"genes": True, "dna": True, "proteins": self.takes_proteins, "domains": self.takes_domains}
        return any(map(usable.get, roles))

    def gigabytes(self, subject: Subject) -> float:
        return super().gigabytes(subject) + _gigabytes(subject, "domains") * self.takes_domains

    def seconds(self, subject: Subject) -> float:
        is_bare = "genes" not in subject.sources
        return min(_gigabytes(subject, "dna"), calling.MAX_BASES / 1e9) * _CALLING_SECONDS_PER_GIGABYTE * is_bare


def _gigabytes(subject: Subject, *roles: str) -> float:
    return sum(
        source["bytes"] * (4.5 if source["path"].lower().endswith(COMPRESSION_SUFFIXES) else 1) / 1e9
        for role, source in subject.sources.items()
        if role.startswith(roles)
    )


class GenomeFiles:
    """Each is parsed once, however many analyses ask."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._streams = {role: Stream(source["path"]) for role, source in subject.sources.items()}
        self._dna_streams = [stream for role, stream in self._streams.items() if role.startswith("dna")]
        self._open_dna = self._read_dna if self._dna_streams else None
        self._dna: Dna | None = None
        self._genomes: dict[Rules, Genome] = {}
        self.main_path = next(
            self._streams[role].path for role in ("genes", "dna", "proteins", "domains") if role in self._streams
        )

    @classmethod
    def of(cls, subject: Subject, reading: SharedRead) -> GenomeFiles:
        files: GenomeFiles = reading.parsed.get(cls) or reading.parsed.setdefault(cls, cls(subject))
        return files

    def checksums(self) -> dict[str, str]:
        """Of the files that have been read."""
        return {role: stream.checksum for role, stream in self._streams.items() if stream.checksum}

    def read(self, rules: Rules, recall: Recall, *, takes_domains: bool) -> Genome:
        if not takes_domains and set(self._streams) == {"domains"}:
            raise InputError(self.main_path, ONLY_HITS)
        hits = read_domain_hits(self._streams["domains"]) if takes_domains and "domains" in self._streams else None
        genome = self._genomes.get(rules) or self._genomes.setdefault(rules, self._read(rules, recall))
        if hits is None:
            return genome
        named = genome.supplied_proteins or (self._read_proteins() if hits and "proteins" in self._streams else None)
        return replace(genome, domain_hits=hits, protein_file=named)

    def _read(self, rules: Rules, recall: Recall) -> Genome:
        subject, called, proteins = self._subject, None, None
        if "genes" in self._streams:
            source, annotation = self._genes
        elif self._dna_streams:
            source, annotation = Format.DNA, Annotation(CodingSequences.of(Spans.of([])), self._read_dna(is_bare=True))
        elif "proteins" in self._streams:
            proteins = self._read_proteins()
            source, annotation = Format.PROTEINS, Annotation(CodingSequences.of(Spans.of([])))
        else:
            source, annotation = Format.DOMAINS, Annotation(CodingSequences.of(Spans.of([])))
        if not len(annotation.cds) and annotation.dna:  # annotation with no CDS at all counts as an assembly
            found, called = self._call(annotation.dna, rules, recall)
            source, annotation = Format.DNA, replace(found, is_circular=annotation.is_circular)

        selection = select_genes(annotation.cds, rules, subject.metadata)
        if source is Format.DNA and selection.code_origin == "annotation":
            selection = replace(
                selection, code_origin="taxonomy" if "taxon_genetic_code" in subject.metadata else "gene_calling"
            )
        check_letters(self.main_path, annotation.cds, selection.triplets)
        if not selection.counts.any() and source not in (Format.PROTEINS, Format.DOMAINS):
            why = "; ".join(f"{n:,} because {REASONS[reason]}" for reason, n in selection.tally().items() if n)
            raise InputError(
                self.main_path,
                f"none of its {len(annotation.cds):,} CDS counts as a gene: {why}. Check that it is the right file, "
                f"and that its genetic code is {selection.code.number}."
                if why
                else "has no annotation, and no gene could be called in its DNA. Is it a prokaryote's assembly?",
            )
        check_frames(self.main_path, selection)
        return Genome(
            subject.id,
            subject.metadata,
            subject.extras,
            source,
            annotation,
            selection,
            self._open_dna,
            proteins,
            called,
            protein_file=proteins,
            path=self.main_path,
        )

    def read_dna(self) -> tuple[Annotation | None, Dna | None]:
        """Whichever of the two there are. A file of genes is not read if there is an assembly beside it."""
        genes = self._streams.get("genes")
        if genes is None or (self._open_dna and sniff(genes.path, named_cds=True) is Format.CDS):
            return None, self._open_dna() if self._open_dna else None
        annotation = self._genes[1]
        return annotation, annotation.dna

    def _read_proteins(self) -> Proteins:
        return parse_protein_fasta(self._streams["proteins"].whole(), self._streams["proteins"].path)

    @cached_property
    def _genes(self) -> tuple[Format, Annotation]:
        stream = self._streams["genes"]
        source = sniff(stream.path, named_cds=True)
        if source in (Format.GFF, Format.GTF):
            annotation = read_gff(stream, self._open_dna)
        elif source in (Format.GENBANK, Format.EMBL):
            annotation = read_flat_file(stream, self._open_dna)
        else:
            source, annotation = Format.CDS, Annotation(parse_cds_fasta(stream.whole(), stream.path))
            if "proteins" in self._streams and ".ffn" in stream.path[-8:].lower():
                self._mark_rna_by_proteins(annotation.cds)
        if "organelles" in self._streams:
            annotation.cds.is_organelle[
                annotation.cds.contigs.rows_in(read_organelles(self._streams["organelles"])) >= 0
            ] = True
        return source, annotation

    def _mark_rna_by_proteins(self, cds: CodingSequences) -> None:
        """Prokka's and Bakta's .faa says exactly which records of their .ffn are CDS, if the two share their ids."""
        ids = parse_fasta(self._streams["proteins"].whole(), self._streams["proteins"].path)[0].first_word()
        if (ids.rows_in(cds.ids) >= 0).all():
            cds.is_rna[:] = cds.ids.rows_in(ids) < 0

    def _read_dna(self, *, is_bare: bool = False) -> Dna:
        def chunks() -> Iterator[Chunk]:
            n_bases = 0
            for stream in self._dna_streams:
                for chunk in dna_chunks(stream.blocks(), stream.path):
                    if is_bare:  # refused as soon as it is too long, not once it has all been read
                        calling.refuse_if_not_prokaryotic(
                            stream.path, n_bases := n_bases + len(chunk.letters), self._subject.metadata
                        )
                    yield chunk

        if self._dna is None:
            (dna := Dna(chunks)).check_names_differ()
            self._dna = dna
        return self._dna

    def _call(self, dna: Dna, rules: Rules, recall: Recall) -> tuple[Annotation, Rows]:
        metadata = self._subject.metadata
        if not dna.n_bases:
            raise InputError(self.main_path, "has neither genes nor DNA. Download the full file.")
        calling.refuse_if_not_prokaryotic(self.main_path, dna.n_bases, metadata)
        stated = rules.stated_code(metadata)
        code = stated[0] if stated else int(metadata.get("taxon_genetic_code", 0)) or None
        key = digest(_CALLING_VERSION, sorted(each for each in self.checksums().items() if each[0] != "domains"), code)
        calls = calling.Calls.recalled(recall(calling.CALLED_GENES), key, dna) or calling.call_genes(dna, code)
        if code:
            calls.genetic_code[:] = code
        annotation = calls.annotation(dna)
        return annotation, calls.rows(annotation.cds, key)
