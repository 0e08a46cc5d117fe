import pytest

from regnum.pipeline.genomes.matching import match_labels
from regnum.storage.errors import RefusedError


@pytest.mark.parametrize(
    ("label", "genome_id"),
    [
        ("bins/bin.10.fa.gz", "bin.10"),
        ("C:\\bins\\bin.10.fa", "bin.10"),
        ("Zea_mays.B73.pep.all", "Zea_mays.B73"),
        ("GCF_000000012.1_ASM1v1_genomic", "GCF_000000012.1"),
        ("RS_GCF_000000012.1", "GCF_000000012.1_ASM1v1"),
        ("GB_GCA_000000012.2", "GCF_000000012.1"),
        ("GCF_000000012", "GCF_000000012.1"),
        ("K_12", "K 12"),
        ("K 12.fna", "K_12"),
    ],
)
def test_loose_matches(label, genome_id):
    matches = match_labels(["other", label], [genome_id, "absent"])
    assert matches.label_of == matches.loose == {genome_id: label}
    assert (matches.unmatched_labels, matches.unmatched_genomes) == (["other"], ["absent"])


@pytest.mark.parametrize(
    ("label", "genome_id"),
    [
        ("bin.10", "bin.1"),
        ("bin.1", "bin"),
        ("1", "01"),
        ("a", "A"),
        ("A/Perth/16", "16"),
        ("GCF_0000000121", "GCF_000000012"),
    ],
)
def test_lookalikes_do_not_match(label, genome_id):
    assert match_labels([label], [genome_id]).label_of == {}


def test_a_stricter_match_wins_and_frees_the_rest():
    labels = ["GB_GCA_000000012.2", "RS_GCF_000000012.1", "a.fna", "a", "a"]
    matches = match_labels(labels, ["GCA_000000012.1", "GCF_000000012.1", "a"])
    assert matches.loose == {"GCA_000000012.1": "GB_GCA_000000012.2", "GCF_000000012.1": "RS_GCF_000000012.1"}
    assert (matches.label_of["a"], matches.unmatched_labels) == ("a", ["a.fna"])


@pytest.mark.parametrize(
    ("labels", "genome_ids"),
    [(["a.fna", "a.faa"], ["a"]), (["GCA_000000012.3"], ["GCF_000000012.1", "GCF_000000012.2"])],
)
def test_ambiguity_is_refused_with_the_candidates(labels, genome_ids):
    with pytest.raises(RefusedError) as refusal:
        match_labels(labels, genome_ids)
    assert all(name in str(refusal.value) for name in labels + genome_ids)


def test_notes_count_all_and_name_a_few():
    assert match_labels(["a"], ["a"]).notes("traits") == []
    assert match_labels(["a.fa", *"uvwxyz"], ["a", "b"]).notes("traits") == [
        "traits: 1 genome matched loosely (a = a.fa)",
        "traits: 1 genome not found (b)",
        "traits: 6 labels matched no genome (u, v, w, x, y, ...)",
    ]
