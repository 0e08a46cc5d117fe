import gc
import gzip
import re
from pathlib import Path

import numpy as np
import pytest
from pyhmmer import plan7

from regnum.kernels.text.spans import Spans
from regnum.pipeline.analyses.grammar.searching import MAX_RESIDUES, search_domains
from regnum.storage.errors import RunError
from regnum.storage.formats.compressed import read_content
from regnum.storage.formats.fasta import parse_fasta
from regnum.storage.formats.hmm_library import describe_library
from support.hmms import plain_search, plant, random_families, random_residues, write_library

FAMILIES = random_families(np.random.default_rng(0), 20) | {"PF90020": "KEEKAK" * 8, "PF90021": "W"}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return write_library(tmp_path_factory.mktemp("library") / "small.hmm", FAMILIES, cutoff=15.0)


@pytest.fixture(scope="module")
def proteins():
    """From plain copies to domains that have all but faded, so that many scores lie near the cut-off."""
    rng = np.random.default_rng(1)
    return [plant(rng, FAMILIES, rng.choice(list(FAMILIES), 3), share)[0] for share in np.linspace(0.2, 0.8, 150)]


def search(path, proteins, mode="default"):
    found = search_domains(path, describe_library(path).checksum, Spans.of(proteins), mode)
    return list(zip(found.protein, found.start, found.end, found.family.to_list(), found.score, strict=True))


def test_planted_domains_are_found_where_they_are(library):
    protein, planted = plant(np.random.default_rng(2), FAMILIES, ["PF90003", "PF90001", "PF90003"])
    found = search(library, ["", protein])
    assert [(row, family) for row, _, _, family, _ in found] == [(1, family) for family, _, _ in planted]
    np.testing.assert_allclose([each[1:3] for each in found], [each[1:] for each in planted], atol=4)


@pytest.mark.parametrize("mode", ["default", "exact"])
def test_the_domains_are_those_of_hmmers_whole_pipeline(library, proteins, mode):
    expected = plain_search(library, proteins)
    assert sum(score < 17 for *_, score in expected) >= 5
    assert search(library, proteins, mode) == expected


def test_the_fast_mode_adds_nothing_and_loses_little(library, proteins):
    fast, default = set(search(library, proteins, "fast")), set(search(library, proteins))
    assert fast <= default
    assert len(fast) >= 0.99 * len(default)


@pytest.mark.parametrize("mode", ["default", "fast"])
def test_a_proteins_domains_do_not_depend_on_the_others(library, proteins, mode):
    some = proteins[::3]
    alone = [(row, *domain[1:]) for row, each in enumerate(some) for domain in search(library, [each], mode)]
    assert alone == search(library, some, mode)


def test_odd_letters_count_as_in_hmmer(library, proteins):
    rng = np.random.default_rng(3)
    odd = [re.sub("[DI]", lambda _: rng.choice(list("*XUOBZJ-._~")), each).lower() + "*" for each in proteins[:40]]
    odd += ["", "*", "X" * 500, "*" * 500, "W", "K" * 3000]
    expected = plain_search(library, odd)
    assert len(expected) > 50
    assert search(library, odd) == expected


def test_blanks_are_skipped_and_stray_characters_are_unknown_residues(library, proteins):
    head, tail = proteins[0][:50], proteins[0][54:]
    assert search(library, [f"{head} 1?\n\0#{tail}"]) == plain_search(library, [f"{head}XXXX{tail}"])


def test_no_hits_are_kept_until_python_next_collects_garbage(library, proteins):
    gc.collect()
    gc.disable()
    try:
        assert search(library, proteins)
        assert not any(type(each) is plan7.Domain for each in gc.get_objects())
    finally:
        gc.enable()


@pytest.mark.parametrize("proteins", [[], [""], ["MKV"], ["A"] * 1000])
def test_nothing_found(library, proteins):
    assert search(library, proteins) == []


def test_the_longest_protein(library, proteins):
    longest = (random_residues(np.random.default_rng(4), MAX_RESIDUES) + proteins[0])[-MAX_RESIDUES:]
    found = search(library, [longest])
    assert len(found) >= 2
    assert found == plain_search(library, [longest])
    with pytest.raises(ValueError, match="100,000"):
        search(library, [longest + "A"])


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(r"  COMPO .*\n", ""), (r"GA .*", "GA    30.00 -2.00"), (r"GA .*", "GA    0.00 0.00"), (r"GA .*", "GA 150 120")],
)
def test_unusual_models(library, proteins, tmp_path, pattern, replacement):
    (path := tmp_path / "changed.hmm").write_text(re.sub(pattern, replacement, Path(library).read_text()))
    assert search(str(path), proteins[::4]) == plain_search(path, proteins[::4])


def test_a_library_is_read_once_and_must_be_the_one_described(tmp_path, proteins):
    path = write_library(tmp_path / "small.hmm.gz", dict(list(FAMILIES.items())[:5]))
    checksum, block = describe_library(path).checksum, Spans.of(proteins[:20])
    with pytest.raises(RunError, match="Give regnum grammar the old HMMs"):
        search_domains(path, "xxh128:0", block, "default")
    first = search_domains(path, checksum, block, "default")
    Path(path).unlink()
    assert search_domains(path, checksum, block, "default").score.tolist() == first.score.tolist() != []
    with pytest.raises(RunError, match="cannot be read"):
        search_domains(path, "xxh128:0", block, "default")


def test_the_domains_that_hmmsearch_finds_in_a_real_proteome(shared):
    path = str(shared / "data/grammar/proteomes/Sulfolobus_acidocaldarius.faa.gz")
    headers, sequences = parse_fasta(read_content(path), path)
    ids = headers.first_word().to_list()
    found = search(str(shared / "data/grammar/pfam/Pfam35_subset1000.hmm.gz"), sequences.to_list())
    with gzip.open(
        shared / "reference/grammar/Sulfolobus_acidocaldarius.subset1000.hmmsearch.domtblout.gz", "rt"
    ) as file:
        rows = [line.split() for line in file if not line.startswith("#")]
    expected = sorted((ids.index(r[0]), int(r[17]), int(r[18]), r[4].split(".")[0], float(r[13])) for r in rows)
    assert len(expected) == 1450
    assert [each[:4] for each in found] == [each[:4] for each in expected]
    np.testing.assert_allclose([each[4] for each in found], [each[4] for each in expected], atol=0.051)
