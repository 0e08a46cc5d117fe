"""`grammar`: from proteins or their domains to entropies, a tree and clade signatures."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack, get_args

from regnum.kernels.domains.architectures import OVERLAP_RULES
from regnum.kernels.domains.cross_entropy import FORMS
from regnum.pipeline.analyses.grammar.analysis import ANALYSIS
from regnum.pipeline.analyses.grammar.references import References
from regnum.pipeline.analyses.grammar.searching import Mode
from regnum.pipeline.engine.job import Subject
from regnum.pipeline.genomes.domain_extras import GENE_MAP, GO_TERMS
from regnum.pipeline.genomes.extras import ExtraTable
from regnum.pipeline.genomes.groups import refuse_unknown_grouping
from regnum.pipeline.inputs import Paths, as_column, refuse_other_than, refuse_unknown
from regnum.pipeline.launch import RunOptions, launch, results_folder
from regnum.pipeline.results import PathLike, Results
from regnum.storage.errors import RefusedError
from regnum.storage.results.log import Log
from regnum.storage.results.snapshot import Snapshot

_WORDS = {
    "search": get_args(Mode),
    "words": ("clan", "family"),
    "overlaps": OVERLAP_RULES,
    "distance": FORMS,
    "negative_branches": ("keep", "zero"),
}
_MOST_SHUFFLES = 100_000


class GrammarOptions(RunOptions, total=False):
    """Each is the command line's option of that name. None is the same as leaving it out."""

    search: Mode | None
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
    references = References(Snapshot(folder, Log(folder).state), given)
    supplied = references.tables(*(None if each is None else os.fspath(each) for each in (pfam, clans, pfam2go)))

    def settings(cells: Mapping[str, Mapping[str, str]], subjects: Sequence[Subject]) -> dict[str, Any]:
        columns = sorted({column for row in cells.values() for column in row})
        refuse_unknown_grouping(given.get("signature_by") or "", columns, "--signature-by")
        return {"library": references.library_for(subjects)}

    extras: dict[ExtraTable, PathLike | None] = {GENE_MAP: gene_map, GO_TERMS: go_terms}
    return launch(ANALYSIS, inputs, output, given, extras, settings, supplied, takes_domains=True)
