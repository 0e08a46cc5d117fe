import pytest

from regnum.pipeline.analyses.grammar import figures
from regnum.pipeline.analyses.grammar.distances import distance_stages
from regnum.pipeline.analyses.grammar.statistics import statistics_stages
from regnum.pipeline.report.blocks import Figure, Listing, Note
from regnum.pipeline.report.drawing import to_svg
from regnum.pipeline.report.source import Source
from regnum.storage.results.sql import connect
from support.sentences import stored, three_superkingdoms

STAGES = (*distance_stages(0, "ratio", "keep"), *statistics_stages("", 0))
DASHED = "stroke-dasharray"


def _shown(snapshot, *, is_comparable=True):
    """The figures and listings that have data, by name, and the notes."""
    with connect(snapshot) as connection:
        blocks = figures.blocks(Source(snapshot, connection), is_comparable=is_comparable)
    named = {each.name: each for each in blocks if isinstance(each, Figure | Listing) and len(each.data)}
    return named, " ".join(each.text for each in blocks if isinstance(each, Note))


def _drawn(blocks):
    return {name: to_svg(each) for name, each in blocks.items() if isinstance(each, Figure)}


def test_every_figure_is_drawn_and_the_published_line_only_where_it_applies(tmp_path):
    proteomes, sheet = three_superkingdoms()
    snapshot = stored(tmp_path, proteomes, STAGES, sheet)
    blocks, _ = _shown(snapshot)
    drawn = _drawn(blocks)

    with_line = {f"grammar_{name}" for name in ("gain", "gain_by_superkingdom", "gain_by_group", "gain_by_phylum")}
    with_line |= {"grammar_densities"}
    assert drawn.keys() == with_line | {"grammar_sizes", "grammar_tree"}
    assert {name for name, svg in drawn.items() if DASHED in svg} == with_line
    assert "Metazoa" in drawn["grammar_tree"]
    assert "Archaea (3)" in drawn["grammar_gain_by_superkingdom"]
    assert blocks["grammar_tests"].data.loc[0, ["measure", "taxon", "other"]].tolist() == [
        "gain",
        "Bacteria",
        "Eukaryota",
    ]
    assert blocks["grammar_medians"].data["genomes"].tolist() == [24, 12, 8, 3]

    blocks, _ = _shown(snapshot, is_comparable=False)
    assert not any("paper" in each.caption for each in blocks.values())
    assert not any(DASHED in svg for svg in _drawn({name: blocks[name] for name in with_line}).values())


@pytest.mark.parametrize(
    ("n", "proteins", "expected"),
    [(2, [], ""), (1, [["a", "b"]], "gain"), (3, [["a"]], "gain densities sizes tree")],
)
def test_a_few_equal_genomes_without_lineages(tmp_path, n, proteins, expected):
    blocks, notes = _shown(stored(tmp_path, {f"g{number}": proteins for number in range(n)}, STAGES))
    assert list(_drawn(blocks)) == [f"grammar_{name}" for name in expected.split()]
    assert ("A tree needs 3 genomes" in notes) == (n == 1)
