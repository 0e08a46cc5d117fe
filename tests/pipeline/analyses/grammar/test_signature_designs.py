import pytest

from regnum.pipeline.analyses.grammar.signature_designs import plan_signatures
from support.sentences import stored

RANKS = ("domain", "kingdom", "phylum", "class")


def plan_of(folder, counts, by="", min_proteins=0):
    """`counts` says how many genomes have each lineage."""
    lineages = [lineage.split(";") for lineage, count in counts.items() for _ in range(count)]
    sheet = {f"g{number:03}": dict(zip(RANKS, each, strict=False)) for number, each in enumerate(lineages)}
    plan = plan_signatures(stored(folder, dict.fromkeys(sheet, (("a",),)), sheet=sheet), by, min_proteins)
    sizes = {design.name: {name: len(own) for name, own in design.classes.items()} for design in plan.designs}
    return sizes, " ".join(plan.notes)


def test_the_lineages_give_the_papers_splits(tmp_path):
    counts = {
        "Bacteria;;Proteobacteria": 9,
        "Archaea;;Euryarchaeota": 3,
        "Archaea;;Crenarchaeota": 2,
        "Eukaryota;Fungi": 5,
        "Eukaryota;Metazoa": 4,
        "Eukaryota;Viridiplantae": 2,
        "Eukaryota": 1,
        "": 3,
    }
    sizes, notes = plan_of(tmp_path, counts)
    assert [(name, *own.values()) for name, own in sizes.items()] == [
        ("prokaryotes / Eukaryota", 14, 12),
        ("Bacteria / Archaea", 9, 5),
        ("opisthokonts / Viridiplantae", 9, 2),
        ("Fungi / Metazoa", 5, 4),
        ("Euryarchaeota / Crenarchaeota", 3, 2),
        ("main clades", 9, 5, 4, 3, 2, 2),
    ]
    assert not notes


def test_a_clade_stands_against_all_its_siblings_and_a_lone_genome_gets_a_note(tmp_path):
    sizes, notes = plan_of(tmp_path, {"Bacteria;;A": 4, "Bacteria;;B": 2, "Bacteria;;C": 1})
    assert sizes == {
        "A / other Bacteria": {"A": 4, "other Bacteria": 3},
        "B / other Bacteria": {"B": 2, "other Bacteria": 5},
    }
    assert notes == "A signature needs 2 genomes, so there is none for C."


def test_the_splits_are_bounded_and_every_domain_of_life_is_among_the_main_clades(tmp_path):
    counts = {f"Bacteria;;P{phylum};C{each}": 2 for phylum in range(7) for each in range(3)}
    sizes, notes = plan_of(tmp_path, counts | {"Archaea;;A": 2})
    assert list(sizes.pop("main clades")) == ["P0", "P1", "P2", "P3", "P4", "A"]
    assert len(sizes) == 16
    assert "none for P4, P5, P6, C2, C0" in notes


def test_clades_that_share_a_name_give_splits_that_do_not(tmp_path):
    sizes, _ = plan_of(tmp_path, {f"Bacteria;;{phylum};{each}": 2 for phylum in "AB" for each in "xy"})
    assert list(sizes) == ["A / B", "x / y", "x / y (2)"]


def test_a_column_gives_one_design_of_its_largest_classes(tmp_path):
    counts = {f"Bacteria;;P{number:02}": 2 for number in range(11)} | {"Bacteria;;big": 3, "Bacteria;;lone": 1}
    sizes, notes = plan_of(tmp_path, counts, by="phylum")
    assert sizes == {"phylum": {"big": 3} | {f"P{number:02}": 2 for number in range(9)}}
    assert "none for lone" in notes
    assert "not for P09, P10" in notes


@pytest.mark.parametrize(
    ("counts", "options", "expected"),
    [
        ({"": 4}, {}, "There are no signatures. No genome has a lineage."),
        ({"Bacteria": 4}, {"by": "habitat"}, "There are no signatures. No genome has a value in the column habitat."),
        ({"Bacteria": 4}, {}, "There are no signatures: they need two clades"),
        ({"Bacteria": 4, "Archaea": 1}, {}, "A signature needs 2 genomes, so there is none for Archaea. There are no"),
        ({"Bacteria": 2, "Archaea": 2}, {"min_proteins": 10}, "Signatures leave out 4 genomes"),
    ],
)
def test_nothing_to_compare_is_a_note(tmp_path, counts, options, expected):
    sizes, notes = plan_of(tmp_path, counts, **options)
    assert not sizes
    assert notes.startswith(expected)
