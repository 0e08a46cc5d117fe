import gzip
import io
import re

import numpy as np
import pytest

from regnum.storage.errors import InputError
from regnum.storage.formats import compressed
from regnum.storage.formats.hmm_library import describe_library, read_models
from support.hmms import library_text, model_of, random_families

FAMILIES = random_families(np.random.default_rng(0), 3, 5, 30)


@pytest.fixture(scope="module")
def text():
    return library_text(model_of(family, consensus) for family, consensus in FAMILIES.items())


def written(tmp_path, content):
    (path := tmp_path / "library.hmm").write_bytes(content)
    return str(path)


def test_a_library_is_described_by_its_content(tmp_path, text):
    library = describe_library(written(tmp_path, text))
    assert (library.n_models, library.n_nodes) == (3, sum(map(len, FAMILIES.values())))
    assert library.cutoffs == dict.fromkeys(FAMILIES, 25.0)
    assert describe_library(written(tmp_path, gzip.compress(text))) == library
    assert describe_library(written(tmp_path, text.replace(b"25.00", b"26.00"))).checksum != library.checksum


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
        lambda text: b"# a comment\n\n" + text.replace(b"//\n", b"\n//\n\n# and/or another\n"),
        lambda text: text.replace(b"GA    25.00 25.00", b"DESC  a//b \xff\nGA    30.00 25.00;"),
    ],
)
def test_harmless_variations(tmp_path, text, change):
    path = written(tmp_path, change(text))
    assert describe_library(path).cutoffs == dict.fromkeys(FAMILIES, 25.0)
    models = dict(read_models(compressed.Stream(path)))
    assert {family: model.consensus.upper() for family, model in models.items()} == FAMILIES


def test_a_read_may_end_anywhere(tmp_path, text, monkeypatch):
    path, first_end = written(tmp_path, text), text.index(b"\n//")
    whole = describe_library(path)
    for size in (100, *range(first_end, first_end + 12)):
        monkeypatch.setattr(compressed, "BLOCK_BYTES", size)
        assert describe_library(path) == whole


def test_a_model_without_an_accession_goes_by_its_whole_name(tmp_path, text):
    text = text.replace(b"ACC   PF90001.7\n", b"").replace(b"name_PF90001", b"kinase.2")
    assert list(describe_library(written(tmp_path, text)).cutoffs) == ["PF90000", "kinase.2", "PF90002"]


def binary(_):
    content = io.BytesIO()
    model_of("PF1", "ACDEF").write(content, binary=True)
    return content.getvalue()


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda text: b"\n", "holds no models"),
        (lambda text: b">protein\nMKV\n", "is not a library of HMMs: it begins with '>protein'"),
        (lambda text: text.replace(b"HMMER3/f", b"HMMER2.0"), "hmmconvert"),
        (binary, "hmmconvert"),
        (lambda text: text[:-500], "cut short: model number 3 has no closing"),
        (lambda text: gzip.compress(text)[:-500], "cut short"),
        (lambda text: text[:2000] + text[text.rindex(b"HMMER3") :], "cut short"),
        (lambda text: text[:-1000] + b"\n//\n", "name_PF90002 is cut short"),
        (lambda text: text.replace(b"NAME  name_PF90001\n", b""), "number 2 has a damaged header"),
        (lambda text: text.replace(b"PF90002.7", b"PF90000.8"), "two models of the family PF90000"),
        (lambda text: text.replace(b"ALPH  amino", b"ALPH  DNA"), "is of DNA sequences"),
        (lambda text: text.replace(b"CONS  yes", b"CONS  no"), "has no consensus"),
        (lambda text: re.sub(rb"STATS.*\n", b"", text), "not calibrated"),
        (lambda text: re.sub(rb"GA .*\n", b"", text), "name_PF90000 has no gathering cut-offs. Add a line"),
        (lambda text: text.replace(b"25.00 25.00", b"25.00"), "no gathering cut-offs"),
        (lambda text: text.replace(b"25.00 25.00", b"25.00 nan"), "no gathering cut-offs"),
    ],
)
def test_what_cannot_be_searched_is_refused(tmp_path, text, change, problem):
    with pytest.raises(InputError, match=f"library.hmm: .*{problem}"):
        describe_library(written(tmp_path, change(text)))


def test_damage_among_the_numbers_shows_when_they_are_read(tmp_path, text):
    path = written(tmp_path, re.sub(rb"\n      3 .*", b"", text))
    with pytest.raises(InputError, match="the model PF90000 is damaged"):
        list(read_models(compressed.Stream(path)))
