import pytest

from regnum.pipeline.genomes.trees import tree_for_genomes
from regnum.storage.errors import InputError
from regnum.storage.formats.newick import format_newick


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def fit(text, genome_ids):
        (tmp_path / "t.nwk").write_text(text)
        tree, notes = tree_for_genomes("t.nwk", genome_ids)
        return format_newick(tree), notes

    return fit


def test_a_tree_that_fits_is_unchanged(fit):
    assert fit("((a:1,b:2)90:3,c:4);", ["c", "b", "a"]) == ("((a:1.0,b:2.0)90:3.0,c:4.0);\n", [])


def test_every_change_is_noted(fit):
    text, notes = fit("((K_12:1,x:2):3,b:-1,c);(a,b);", ["K 12", "b", "c", "d"])
    assert text == "('K 12':4.0,b:0.0,c);\n"
    assert notes == [
        "t.nwk: holds several trees; the first is used",
        "t.nwk: 1 genome matched loosely (K 12 = K_12)",
        "t.nwk: 1 genome not found (d)",
        "t.nwk: 1 tip pruned for matching no genome (x)",
        "t.nwk: 1 negative branch length set to 0",
        "t.nwk: 1 branch length missing",
    ]


@pytest.mark.parametrize(
    ("text", "problem"), [("(x,y);", "a tip is named 'x' and a genome 'a'"), ("(a.fa,a.gbk);", "ambiguous")]
)
def test_a_tree_that_cannot_be_matched_is_refused(fit, text, problem):
    with pytest.raises(InputError, match=rf"t\.nwk: .*{problem}"):
        fit(text, ["a"])
