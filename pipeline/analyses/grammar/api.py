"""`grammar`: from proteins or their domains to entropies, a tree and clade signatures."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from regnum.kernels.domains.architectures import OVERLAP_RULES
from regnum.pipeline.analyses.grammar.analysis import ANALYSIS
from regnum.pipeline.analyses.grammar.entropies import CUTOFFS
from regnum.pipeline.analyses.grammar.tables import FAMILY_TERMS, WORDS
from regnum.pipeline.engine.job import Subject
from regnum.pipeline.engine.stages import digest
from regnum.pipeline.genomes.domain_extras import GENE_MAP, GO_TERMS
from regnum.pipeline.genomes.groups import refuse_unknown_grouping
from regnum.pipeline.inputs import Paths, as_column, refuse_other_than, refuse_unknown
from regnum.pipeline.launch import RunOptions, launch, progress_of, results_folder
from regnum.pipeline.results import PathLike, Results
from regnum.storage.errors import RefusedError
from regnum.storage.formats.hmm_library import describe_library
from regnum.storage.formats.pfam_tables import read_clans, read_pfam2go
from regnum.storage.results.log import Log
from regnum.storage.results.schema import Rows
from regnum.storage.results.snapshot import Snapshot
from regnum.storage.wording import counted

_WORDS = {
    "search": ("default", "exact", "fast"),
    "words": ("clan", "family"),
    "overlaps": OVERLAP_RULES,
    "distance": ("ratio", "complement", "difference"),
    "negative_branches": ("keep", "zero"),
}
_MOST_SHUFFLES = 100_000


class GrammarOptions(RunOptions, total=False):
    """Each is the command line's option of that name. None is the same as leaving it out."""

    search: Literal["default", "exact", "fast"] | None
    words: Literal["clan", "family"] | None
    overlaps: Literal["score", "type-first", "same-clan", "none"] | None
    shuffles: int | None
    vocabulary: int | None
    distance: Literal["ratio", "complement", "difference"] | None
    negative_branches: Literal["keep", "zero"] | None
    signature_by: str | None
    signature_proteins: int | None


def grammar(
    inputs: Paths = (),
    output: PathLike | None = None,
    *,
    pfam: PathLike | None = None,
    clans: PathLike | None = None,
    pfam2go: PathLike | None = None,
    gene_map: PathLike | None = None,
    go_terms: PathLike | None = None,
    **options: Unpack[GrammarOptions],
) -> Results:
    """Measure each genome's grammar of protein domains and compare them, adding to the results in `output`.

    `inputs` are genomes or proteomes, which are searched with the HMMs of `pfam`, or ready annotations of domains.
    Every option of ``regnum grammar`` is a keyword here; one that is left out is inherited from the stored results.
    """
    refuse_unknown(options, GrammarOptions)
    given: dict[str, Any] = dict(options)
    for name, known in _WORDS.items():
        refuse_other_than(known, **{name: given.get(name)})
    if isinstance(shuffles := given.get("shuffles"), int) and not 2 <= shuffles <= _MOST_SHUFFLES:
        raise RefusedError(f"shuffles must be from 2 to {_MOST_SHUFFLES:,}.")
    if by := given.get("signature_by"):
        given["signature_by"] = "" if by == "lineage" else as_column(by)

    folder = results_folder(output)
    stored, supplied = Snapshot(folder, Log(folder).state), list[Rows]()
    settings, may_change = stored.state.settings, given.get("recompute") or not stored.has("grammar_entropy")
    if pfam is not None:
        path = _in_folder(os.fspath(pfam), "Pfam-A.hmm") or os.fspath(pfam)
        library = describe_library(path)
        if settings.get("library", {}).get("checksum", library.checksum) != library.checksum and not may_change:
            raise _differs("--pfam", f"HMMs, from {settings['library']['path']}")
        given["library"] = {"path": os.path.abspath(path), "checksum": library.checksum, "n_nodes": library.n_nodes}
        supplied.append(CUTOFFS.rows(family=list(library.cutoffs), cutoff=list(library.cutoffs.values())))
        if (
            clans is None
            and not stored.has(WORDS.name)
            and (clans := _in_folder(os.path.dirname(path), "Pfam-A.clans.tsv"))
        ):
            progress_of(given).say(f"Taking the clans from {clans}.")
    if clans is not None:
        supplied.append(
            rows := WORDS.rows(**read_clans(_in_folder(os.fspath(clans), "Pfam-A.clans.tsv") or os.fspath(clans)))
        )
        if stored.state.keys.get(f"{WORDS.name}/", "lost") not in ("lost", digest(rows.values)) and not may_change:
            raise _differs("--clans", "clans")
    elif (given.get("words") or settings.get("words", "clan")) == "clan" and not stored.has(WORDS.name):
        raise RefusedError(
            "the words are Pfam's clans, and there is no table of them. Give Pfam-A.clans.tsv.gz with --clans; "
            "regnum download pfam -o pfam fetches it. Or give --words family, which raises the gain by about a third, "
            "so that it cannot be compared with the paper's."
        )
    if pfam2go is not None:
        supplied.append(FAMILY_TERMS.rows(**read_pfam2go(os.fspath(pfam2go))))

    def check(cells: Mapping[str, Mapping[str, str]], subjects: Sequence[Subject]) -> dict[str, Any]:
        columns = sorted({column for row in cells.values() for column in row})
        refuse_unknown_grouping(given.get("signature_by") or "", columns, "--signature-by")
        lacking = [
            each.id for each in subjects if "domains" not in {*each.sources, *stored.state.sources.get(each.id, ())}
        ]
        if lacking and pfam is None and not settings.get("library"):
            raise RefusedError(
                f"no domains were given for {counted(len(lacking), 'genome')}, such as {lacking[0]}. Give --pfam "
                "Pfam-A.hmm.gz to search for them (regnum download pfam -o pfam fetches it), or their annotation."
            )
        return {}

    return launch(
        ANALYSIS, inputs, output, given, {GENE_MAP: gene_map, GO_TERMS: go_terms}, check, supplied, takes_domains=True
    )


def _in_folder(folder: str, name: str) -> str | None:
    """As regnum download leaves it, or unpacked."""
    paths = (os.path.join(folder, name + suffix) for suffix in ("", ".gz"))
    return next(filter(os.path.isfile, paths), None)


def _differs(option: str, what: str) -> RefusedError:
    return RefusedError(
        f"{option}: the stored results were made with other {what}. Leave the option out to inherit them, add "
        "--recompute to redo every genome, or use another folder."
    )
