"""What `compare` takes from the codon analysis."""

from regnum.kernels.codon.metrics import BIAS_METRICS
from regnum.pipeline.analyses.codon.analysis import ANALYSIS
from regnum.pipeline.analyses.codon.distance import DISTANCE
from regnum.pipeline.analyses.codon.references import REFERENCES
from regnum.pipeline.analyses.codon.summaries import GENOME_METRICS
from regnum.pipeline.offers import Headline, Offer
from regnum.storage.results.log import State

_HEADLINES = (
    Headline("d_ml", "distance D", DISTANCE, least_spread=0.01),
    Headline("d_ml_se", "standard error of D", DISTANCE, least_spread=None),
    Headline("d_paper", "distance D by the paper's estimator", DISTANCE, least_spread=None),
    Headline("d_excess", "part of D from differences between genes", DISTANCE, least_spread=0.01),
    Headline("trna_copies", "number of tRNA genes", REFERENCES, least_spread=1),
    *(Headline(f"median_{name}", f"median {name}", GENOME_METRICS, "median", name) for name in (*BIAS_METRICS, "gc3s")),
    *(
        Headline(
            f"delta_rg_{name}",
            f"ribosomal genes' gap in codon bias (delta_rg of {name})",
            GENOME_METRICS,
            "delta_rg",
            name,
            least_spread=0.005,
        )
        for name in BIAS_METRICS
    ),
)


def offer(state: State) -> Offer:
    estimator = state.settings.get("estimator", ANALYSIS.defaults["estimator"])
    return Offer(_HEADLINES, (estimator, *(f"delta_rg:{name}" for name in BIAS_METRICS)), traits=("trna_copies",))
