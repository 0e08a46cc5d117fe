import gzip

import pytest
from xopen import xopen

from regnum.storage import limits
from regnum.storage.errors import InputError
from regnum.storage.formats.compressed import read_content
from support.genomes import genome_text

KINDS = ["gz", "bz2", "xz", "zst"]


def packed(tmp_path, kind):
    with xopen(tmp_path / f"packed.{kind}", "wb", threads=0) as file:
        file.write(genome_text(0))
    return (tmp_path / f"packed.{kind}").read_bytes()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["g.fa", "g.fa.gz"])
def test_the_content_decides_and_every_member_is_read(tmp_path, kind, name):
    (tmp_path / name).write_bytes(packed(tmp_path, kind) * 2)
    assert read_content(str(tmp_path / name)).tobytes() == genome_text(0) * 2


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cut", [1, 8, 5000])
def test_a_file_cut_short_is_never_read_in_part(tmp_path, kind, cut):
    (tmp_path / "g.fa").write_bytes(packed(tmp_path, kind)[:-cut])
    with pytest.raises(InputError, match="cut short"):
        read_content(str(tmp_path / "g.fa"))


def test_a_changed_byte_is_noticed(tmp_path):
    data = bytearray(packed(tmp_path, "gz"))
    data[3000] ^= 1
    (tmp_path / "g.gz").write_bytes(data)
    with pytest.raises(InputError, match="corrupt"):
        read_content(str(tmp_path / "g.gz"))


def test_content_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LOADED_BYTES", 100_000)
    (tmp_path / "at.gz").write_bytes(gzip.compress(b"A" * 100_000))
    (tmp_path / "past.gz").write_bytes(gzip.compress(b"A" * 100_001))
    assert len(read_content(str(tmp_path / "at.gz"))) == 100_000
    with pytest.raises(InputError, match="holds more than"):
        read_content(str(tmp_path / "past.gz"))
