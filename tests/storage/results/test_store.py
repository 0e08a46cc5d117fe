import errno
import itertools
import json
import os
import shutil
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from regnum.pipeline import RefusedError, RunError, codon, open_results
from regnum.storage.results import lease, log
from regnum.storage.results.folder import Folder, LocalFolder
from regnum.storage.results.log import Commit, Log
from regnum.storage.results.schema import packed_text
from regnum.storage.results.snapshot import sorted_by_genome
from regnum.storage.results.store import Store
from support.genomes import assert_same_results, files_under
from support.toy import run_toy


class Crash(BaseException):
    pass


def test_a_crash_at_every_step_of_a_replacement_loses_and_doubles_nothing(tmp_path, monkeypatch):
    inputs, before, after = tmp_path / "in", {"a0": 1, "a1": 2, "b0": 3}, {"a1": 20, "c0": 40}
    for target in ("before", "after"):
        run_toy(inputs, before, tmp_path / target)
    run_toy(inputs, after, tmp_path / "after")

    for last_step in itertools.count():
        out, steps = shutil.copytree(tmp_path / "before", tmp_path / f"crash{last_step}"), itertools.count()
        with monkeypatch.context() as patch:
            for name in ("create", "move", "delete"):
                real = getattr(LocalFolder, name)

                def dying(*args, step=real, steps=steps, last_step=last_step, **options):
                    if next(steps) >= last_step:
                        raise Crash
                    return step(*args, **options)

                patch.setattr(LocalFolder, name, dying)
            try:
                run_toy(inputs, after, out)
                break
            except Crash:
                pass
        assert open_results(out).table("toy_values").value.tolist() in ([1, 2, 3], [1, 20, 3, 40])
        published = [pd.read_parquet(path) for path in out.glob("tables/toy_values/*")]
        assert not published or pd.concat(published).genome_id.is_unique
        with monkeypatch.context() as patch:
            patch.setattr(lease, "_is_alive", lambda _: False)
            run_toy(inputs, after, out, workers=1)
        assert_same_results(out, tmp_path / "after")
        named = set(Log(Folder.at(out)).state.files)
        assert {str(path.relative_to(out)) for path in (*out.glob("tables/*/*"), *out.glob("arrays/*"))} == named
    assert last_step > 25


def note(name):
    commit = Commit()
    commit.put.settings[name] = True
    return commit


def test_opening_keeps_a_file_that_replaced_one_of_its_name(out):
    for content in (b"old", b"new"):
        with Store(Folder.at(out)) as store:
            store.folder.write(staged := f"{store.staging}/tree.part", content)
            file = {"kind": "text", "name": "a.nwk", "stage": "tree", "by_genome": False, "units": [""], "rows": 1}
            files = {"a.nwk": file | {"bytes": 3, "staged": staged}}
            store.commit(Commit(log.State(keys={"tree/": content.decode()}, files=files)))
    with Store(Folder.at(out)) as store:
        assert (store.lost, store.folder.read("a.nwk")) == ([], b"new")


def test_a_run_whose_lease_was_taken_over_cannot_commit(out, monkeypatch):
    with Store(Folder.at(out)) as old:
        monkeypatch.setattr(lease, "STALE_SECONDS", -1)
        with Store(Folder.at(out)) as new:
            with pytest.raises(RunError, match="another run has taken over"):
                old.commit(note("old"))
            new.commit(note("new"))
    assert Log(Folder.at(out)).state.settings == {"new": True}


@pytest.mark.parametrize(("age", "is_busy"), [(10, True), (1000, False)])
def test_a_lease_from_another_machine_holds_while_its_heart_beats(out, age, is_busy):
    Folder.at(out).write(
        "_leases/1", json.dumps({"run": "x", "host": "node7", "pid": 1, "heartbeat": time.time() - age}).encode()
    )
    assert (lease.current_holder(Folder.at(out)) is not None) == is_busy


def test_a_long_log_is_read_from_its_checkpoint(out, monkeypatch):
    monkeypatch.setattr(log, "CHECKPOINT_EVERY", 4)
    with Store(Folder.at(out)) as store:
        for number in range(17):
            store.commit(note(str(number)))
    assert len(list(out.glob("_log/*.checkpoint.json"))) == 2
    (out / "_log" / "00000005.json").write_text("never read")
    assert Log(Folder.at(out)).state == store.state


def test_a_file_system_without_hard_links_works(out, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", unsupported)
    folder = Folder.at(out)
    assert (folder.create("a/b", b"first"), folder.create("a/b", b"second"), folder.read("a/b")) == (
        True,
        False,
        b"first",
    )


@pytest.mark.parametrize(("text", "message"), [('{"format": 999}', "newer regnum.*Upgrade"), ('{"form', "damaged")])
def test_a_log_that_cannot_be_understood_is_refused_and_left_alone(genomes, out, text, message):
    codon(genomes, out)
    max(out.glob("_log/*.json")).write_text(text)
    before = files_under(out)
    for use in (lambda: open_results(out), lambda: codon(genomes, out)):
        with pytest.raises(RefusedError, match=message):
            use()
    assert files_under(out) == before


def test_plain_readers_need_no_regnum(genomes, out):
    results = codon(genomes, out)
    for name in results.tables:
        expected = results.table(name)
        assert pd.read_parquet(out / "tables" / name).shape == expected.shape
        assert duckdb.sql(f"FROM '{out}/tables/{name}/*.parquet'").df().shape == expected.shape
        assert results.lazy(name).compute().shape == expected.shape
        assert all(column.islower() and description for column, description in results.describe(name).items())
    assert results.lazy("codon_genes").n_codons.sum().compute() == results.table("codon_genes").n_codons.sum()


@pytest.mark.parametrize("version", range(1, log.FORMAT + 1))
def test_results_of_every_format_open_whole(tmp_path, version):
    """Each archive was written by the last regnum of its format, with every table exported beside it."""
    shutil.unpack_archive(Path(__file__).with_name(f"format_{version}.tar.xz"), tmp_path)
    results = open_results(tmp_path / "results")
    written = results.export(tmp_path / "now")
    assert {path.name: path.read_text() for path in written} == {
        p.name: p.read_text() for p in (tmp_path / "export").iterdir()
    }
    assert results.array("codon_usage")[:].sum() == results.table("codon_usage")["count"].sum() > 0


def test_a_table_with_over_2_gb_of_text_is_sorted_by_genome():
    text = pa.array(["x" * 5_000_000] * 3)
    groups = (pa.table({"genome_id": ["b", "a", "a"], "n": range(n, n + 3), "text": text}) for n in range(0, 450, 3))
    found = sorted_by_genome(pa.concat_tables(groups))
    assert found["n"].to_pylist() == sorted(range(450), key=lambda n: n % 3 == 0)


def test_offsets_past_2_gb_do_not_wrap_around():
    with pytest.raises(OverflowError):
        packed_text(np.zeros(0, np.uint8), np.array([0, 2**32]))
