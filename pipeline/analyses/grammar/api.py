"""`grammar`: from proteins or their domains to entropies, a tree and clade signatures."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from regnum.pipeline.analyses.grammar.analysis import ANALYSIS
from regnum.pipeline.analyses.grammar.choices import Distance, Mode, NegativeBranches, Overlaps, Words
from regnum.pipeline.analyses.grammar.references import NoClansError, References
from regnum.pipeline.engine.subjects import Subject
from regnum.pipeline.genomes.domain_extras import GENE_MAP, GO_TERMS
from regnum.pipeline.genomes.extras import ExtraTable
from regnum.pipeline.genomes.groups import columns_of, refuse_unknown_grouping
from regnum.pipeline.launch import Launch
from regnum.pipeline.options import Paths, RunOptions, as_column, check_keywords
from regnum.pipeline.results import Results
from regnum.pipeline.shares import Cells, Roles, Share
from regnum.storage.errors import RefusedError
from regnum.storage.memory import remembering
from regnum.storage.paths import PathLike
from regnum.storage.results.snapshot import Snapshot

_MOST_SHUFFLES = 100_000


class OptionsInRun(TypedDict, total=False):
    """Each is the command line's option of that name. None is the same as leaving it out."""

    pfam: PathLike | None
    clans: PathLike | None
    pfam2go: PathLike | None
    gene_map: PathLike | None
    go_terms: PathLike | None
    search: Mode | None
    words: Words | None
    overlaps: Overlaps | None
    shuffles: int | None
    vocabulary: int | None
    distance: Distance | None
    negative_branches: NegativeBranches | None
    signature_by: str | None
    signature_proteins: int | None


class GrammarOptions(RunOptions, OptionsInRun, total=False):
    pass


@remembering()
def grammar(inputs: Paths = (), output: PathLike | None = None, **options: Unpack[GrammarOptions]) -> Results:
    """Measure each genome's grammar of protein domains and compare them, adding to the results in `output`.

    `inputs` are genomes or proteomes, which are searched with the HMMs of `pfam`, or ready annotations of domains.
    Every option of ``regnum grammar`` is a keyword here; one that is left out is inherited from the stored results.
    """
    check_keywords(options, GrammarOptions)
    launch = Launch(output, options)
    return launch.run_alone(_share(options, launch.stored), inputs)


def share_of_run(options: Mapping[str, Any], stored: Snapshot) -> Share:
    """What its own command would refuse for lack of Pfam's files is left out, unless one of them was given."""
    try:
        share, obstacle = _share(options, stored), ""
    except NoClansError:
        if options.get("pfam"):
            raise
        share, obstacle = Share(ANALYSIS, options), "it needs --clans for the domains (regnum download pfam -o pfam)"
    has_library = bool(options.get("pfam") or (stored.state.sources and stored.state.settings.get("library")))

    def unfit(_: Cells, roles: Roles) -> dict[str, str]:
        unsearched = "" if has_library else "it needs --pfam (regnum download pfam -o pfam), or ready annotations"
        reasons = {genome: obstacle if "domains" in own else unsearched or obstacle for genome, own in roles.items()}
        return {genome: why for genome, why in reasons.items() if why}

    return replace(share, unfit=unfit)


def _share(options: Mapping[str, Any], stored: Snapshot) -> Share:
    given = dict(options)
    if isinstance(shuffles := given.get("shuffles"), int) and not 2 <= shuffles <= _MOST_SHUFFLES:
        raise RefusedError(f"shuffles must be from 2 to {_MOST_SHUFFLES:,}.")
    if by := given.get("signature_by"):
        given["signature_by"] = "" if by == "lineage" else as_column(by)

    references, files = References(stored, given), map(given.get, ("pfam", "clans", "pfam2go"))
    supplied = references.tables(*(None if each is None else os.fspath(each) for each in files))

    def settings(cells: Cells, subjects: Sequence[Subject]) -> dict[str, Any]:
        refuse_unknown_grouping(given.get("signature_by") or "", columns_of(cells), "--signature-by")
        return {"library": references.library_for(subjects)}

    extras: dict[ExtraTable, PathLike | None] = {table: given.get(table.name) for table in (GENE_MAP, GO_TERMS)}
    return Share(ANALYSIS, given, extras, settings, supplied, takes_domains=True)
