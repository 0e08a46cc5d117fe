"""regnum from Python. Names are imported when first used, so that ``regnum --help`` loads no numerical library."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regnum.kernels.codon.genetic_code import CODONS
    from regnum.pipeline.analyses.codon.api import codon
    from regnum.pipeline.analyses.codon.in_memory import codon_distance, codon_metrics, count_codons, rscu
    from regnum.pipeline.analyses.compare.api import compare
    from regnum.pipeline.analyses.flux.api import flux
    from regnum.pipeline.analyses.flux.export import export_states
    from regnum.pipeline.analyses.grammar.api import grammar
    from regnum.pipeline.analyses.rrna.api import recode, rrna
    from regnum.pipeline.analyses.rrna.study import rrna_study
    from regnum.pipeline.analyses.scoring.api import score_metrics, score_values, simulate
    from regnum.pipeline.everything import run
    from regnum.pipeline.genomes.download.databases import download_pfam, download_taxonomy
    from regnum.pipeline.genomes.download.genomes import download_genomes
    from regnum.pipeline.inputs import inspect, read_genome
    from regnum.pipeline.removal import remove
    from regnum.pipeline.report.writing import write_report
    from regnum.pipeline.results import Results, open_results
    from regnum.storage.errors import RefusedError, RegnumError, RunError

_HOMES = {
    "kernels.codon.genetic_code": ["CODONS"],
    "pipeline.analyses.scoring.api": ["score_metrics", "score_values", "simulate"],
    "pipeline.analyses.codon.api": ["codon"],
    "pipeline.analyses.codon.in_memory": ["codon_distance", "codon_metrics", "count_codons", "rscu"],
    "pipeline.analyses.compare.api": ["compare"],
    "pipeline.analyses.flux.api": ["flux"],
    "pipeline.analyses.flux.export": ["export_states"],
    "pipeline.analyses.grammar.api": ["grammar"],
    "pipeline.analyses.rrna.api": ["recode", "rrna"],
    "pipeline.analyses.rrna.study": ["rrna_study"],
    "pipeline.everything": ["run"],
    "pipeline.genomes.download.databases": ["download_pfam", "download_taxonomy"],
    "pipeline.genomes.download.genomes": ["download_genomes"],
    "pipeline.inputs": ["inspect", "read_genome"],
    "pipeline.removal": ["remove"],
    "pipeline.report.writing": ["write_report"],
    "pipeline.results": ["Results", "open_results"],
    "storage.errors": ["RefusedError", "RegnumError", "RunError"],
}
__all__ = [
    "CODONS",
    "RefusedError",
    "RegnumError",
    "Results",
    "RunError",
    "codon",
    "codon_distance",
    "codon_metrics",
    "compare",
    "count_codons",
    "download_genomes",
    "download_pfam",
    "download_taxonomy",
    "export_states",
    "flux",
    "grammar",
    "inspect",
    "open_results",
    "read_genome",
    "recode",
    "remove",
    "rrna",
    "rrna_study",
    "rscu",
    "run",
    "score_metrics",
    "score_values",
    "simulate",
    "write_report",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"regnum.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
