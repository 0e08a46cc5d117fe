"""docs/tables.md is made from the schemas. Run this file to rewrite it."""

from pathlib import Path

from regnum.pipeline import registry
from regnum.pipeline.analyses.compare.agreement import CompareTrees
from regnum.pipeline.analyses.compare.profiles import QUALITY, with_headlines
from regnum.pipeline.analyses.compare.questions import Compare
from regnum.pipeline.analyses.compare.traits import TRAITS
from regnum.pipeline.analyses.compare.unusual import FindUnusual
from regnum.pipeline.analyses.flux.analysis import clade_steps
from regnum.pipeline.analyses.flux.headlines import GatherHeadlines
from regnum.pipeline.analyses.grammar.entropies import CUTOFFS
from regnum.pipeline.analyses.grammar.search import SEARCHED
from regnum.pipeline.analyses.grammar.tables import FAMILY_TERMS, WORDS
from regnum.pipeline.analyses.rrna.alignments import UNALIGNED, GatherGenomes
from regnum.pipeline.analyses.rrna.analysis import alignment_stages
from regnum.pipeline.analyses.rrna.options import Choices
from regnum.pipeline.analyses.rrna.study import CountFinds, Replicates
from regnum.pipeline.analyses.scoring.stages import RankScores, ScoreMetrics
from regnum.pipeline.analyses.scoring.templates import TEMPLATES
from regnum.pipeline.demo import truth
from regnum.pipeline.engine import ledger
from regnum.pipeline.genomes.trees import SUPPLIED_TREE
from regnum.storage.results.log import State

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tables.md"


def table_reference():
    outputs = [
        ledger.FAILURES,
        ledger.LEFT_OUT,
        ledger.SOURCES,
        ledger.SAMPLES,
        SUPPLIED_TREE,
        TRAITS,
        TEMPLATES,
        UNALIGNED,
        SEARCHED,
        CUTOFFS,
        WORDS,
        FAMILY_TERMS,
        *truth.TABLES,
    ]
    for name in registry.NAMES:
        analysis = registry.part_of(name, "analysis").ANALYSIS
        stages = analysis.stages(analysis.defaults)
        outputs += [output for stage in (*stages.per_genome, *stages.across_genomes) for output in stage.outputs]
    offers = [registry.part_of(name, "offer").offer(State()) for name in registry.NAMES]
    outputs.append(with_headlines([*QUALITY, *(each for offer in offers for each in offer.headlines)]))
    for stage in (
        Compare,
        CompareTrees,
        FindUnusual,
        GatherHeadlines,
        ScoreMetrics,
        RankScores,
        GatherGenomes,
        *alignment_stages("", Choices()),
        *(stage for step in clade_steps("", {"choices": {}, "genomes": []}) for stage in step),
        Replicates,
        CountFinds,
    ):
        outputs += stage.outputs
    lines = ["# Tables and arrays", "", "Generated from the schemas. A value is null where it is undefined."]
    for table in sorted({each for each in outputs if each.kind == "table"}, key=lambda each: each.name):
        lines += ["", f"## {table.name}", "", table.description, "", "| Column | Type | Meaning |", "|---|---|---|"]
        lines += [f"| `{column.name}` | {column.kind.dtype} | {column.description} |" for column in table.columns]
    lines += ["", "## Arrays", "", "| Array | Type | Meaning |", "|---|---|---|"]
    lines += [f"| `{each.name}` | {each.dtype} | {each.description} |" for each in outputs if each.kind == "array"]
    return "\n".join([*lines, ""])


def test_the_table_reference_is_current():
    assert PAGE.read_text() == table_reference()


if __name__ == "__main__":
    PAGE.write_text(table_reference())
