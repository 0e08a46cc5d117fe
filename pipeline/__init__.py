"""regnum from Python. Names are imported when first used, so that ``regnum --help`` loads no numerical library."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regnum.pipeline.analyses.codon.api import codon
    from regnum.pipeline.analyses.codon.in_memory import codon_distance, codon_metrics, count_codons, rscu
    from regnum.pipeline.genomes.download.databases import download_pfam, download_taxonomy
    from regnum.pipeline.genomes.download.genomes import download_genomes
    from regnum.pipeline.inputs import inspect, read_genome
    from regnum.pipeline.removal import remove
    from regnum.pipeline.results import Results, open_results
    from regnum.storage.errors import RefusedError, RegnumError, RunError

_HOMES = {
    "pipeline.analyses.codon.api": ["codon"],
    "pipeline.analyses.codon.in_memory": ["codon_distance", "codon_metrics", "count_codons", "rscu"],
    "pipeline.genomes.download.databases": ["download_pfam", "download_taxonomy"],
    "pipeline.genomes.download.genomes": ["download_genomes"],
    "pipeline.inputs": ["inspect", "read_genome"],
    "pipeline.removal": ["remove"],
    "pipeline.results": ["Results", "open_results"],
    "storage.errors": ["RefusedError", "RegnumError", "RunError"],
}
__all__ = [
    "RefusedError",
    "RegnumError",
    "Results",
    "RunError",
    "codon",
    "codon_distance",
    "codon_metrics",
    "count_codons",
    "download_genomes",
    "download_pfam",
    "download_taxonomy",
    "inspect",
    "open_results",
    "read_genome",
    "remove",
    "rscu",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"regnum.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
