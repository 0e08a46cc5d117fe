import errno

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.pipeline import RunError, open_results
from regnum.pipeline.engine import progress
from regnum.pipeline.engine.batches import make_batches
from regnum.pipeline.engine.driver import amend
from regnum.pipeline.engine.genome_task import GenomeTask
from regnum.pipeline.engine.job import Amendment
from regnum.pipeline.engine.resources import Resources
from regnum.storage.results.folder import Folder
from regnum.storage.results.shards import ShardWriter
from support import toy
from support.genomes import assert_same_results
from support.toy import run_toy

VALUES = {f"{clade}{n}": 10 * weight + n for weight, clade in enumerate("abc") for n in range(3)}


def test_parts_tiles_and_aggregates_are_the_same_on_a_cluster(tmp_path, out):
    run_toy(tmp_path / "in", VALUES, out)
    results, values = open_results(out), np.array(list(VALUES.values()))
    assert results.table("toy_clades").value.tolist() == [3, 33, 63]
    assert results.table("toy_clades").draw.nunique() == 3
    assert results.table("toy_total").value.tolist() == [99]
    np.testing.assert_array_equal(results.array("toy_gaps")[:], values[:, None] - values)
    run_toy(tmp_path / "in", VALUES, tmp_path / "cluster", workers=2)
    assert_same_results(out, tmp_path / "cluster")


def test_only_the_parts_whose_genomes_changed_are_redone(tmp_path, out):
    run_toy(tmp_path / "in", VALUES, out)
    before = set((out / "tables" / "toy_clades").iterdir())
    run_toy(tmp_path / "in", {"b7": 1}, out)
    assert len(before & set((out / "tables" / "toy_clades").iterdir())) == 2
    assert open_results(out).table("toy_total").value.tolist() == [100]
    removal = Amendment("remove", removed=["a0", "a1", "a2"])
    amend(
        removal, lambda _: toy.TOY.stages({}).across_genomes, Folder.at(out), Resources(), progress.Progress(quiet=True)
    )
    assert open_results(out).table("toy_clades").clade.tolist() == ["b", "c"]
    assert open_results(out).table("toy_total").value.tolist() == [97]


def test_stale_results_go_in_the_commit_that_outdates_them(tmp_path, out, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    run_toy(tmp_path / "in", VALUES, out)
    monkeypatch.setattr(toy.SumClades, "run", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_toy(tmp_path / "in", {"b0": 0}, out)
    results = open_results(out)
    assert results.table("toy_clades").clade.tolist() == ["a", "c"]
    assert ("toy_total" in results.tables, results.arrays) == (False, [])


def test_a_fault_in_a_part_holds_up_only_the_stages_that_read_it(tmp_path, out, monkeypatch):
    run = toy.SumClades.run
    with monkeypatch.context() as patch:
        patch.setattr(toy.SumClades, "run", lambda *given: [1 / 0] if given[2].label == "a" else run(*given))
        with pytest.raises(RunError, match=r"toy_clades: met a fault in regnum itself \(ZeroDivisionError"):
            run_toy(tmp_path / "in", VALUES, out)
    results = open_results(out)
    assert results.table("toy_clades").clade.tolist() == ["b", "c"]
    assert ("toy_total" in results.tables, results.arrays) == (False, ["toy_gaps"])
    run_toy(tmp_path / "in", VALUES, out)
    assert results.table("toy_total").value.tolist() == [99]


def test_an_array_with_a_failed_tile_is_not_stored(tmp_path, out, monkeypatch):
    run = toy.AllPairs.run
    monkeypatch.setattr(toy.AllPairs, "run", lambda *given: [1 / 0] if given[2].index == (1, 1) else run(*given))
    with pytest.raises(RunError, match="toy_gaps"):
        run_toy(tmp_path / "in", VALUES, out)
    assert (open_results(out).arrays, len(open_results(out).table("toy_total"))) == ([], 1)


def test_a_fault_in_a_stage_fails_only_its_genome(tmp_path, out):
    (failure,) = run_toy(tmp_path / "in", VALUES | {"a1": "one"}, out).failed.values()
    assert failure["stage"] == "toy_values"
    assert "ValueError" in failure["reason"]
    assert len(open_results(out).table("toy_values")) == 8


def test_a_genome_that_kills_its_worker_is_named_and_its_batch_mates_finish(tmp_path, out):
    summary = run_toy(tmp_path / "in", {"a0": 1, "a1": "poison", "a2": 2, "a3": 4}, out, workers=2)
    assert list(summary.failed) == ["a1"]
    assert open_results(out).table("toy_total").value.tolist() == [7]


def test_a_full_disk_stops_the_run_and_is_no_genomes_fault(tmp_path, out, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(ShardWriter, "write", full)
        with pytest.raises(RunError, match="No space left"):
            run_toy(tmp_path / "in", VALUES, out)
    assert not open_results(out).status().failures
    assert len(run_toy(tmp_path / "in", VALUES, out).computed) == 9


def test_results_can_live_on_any_fsspec_file_system(tmp_path, out):
    url = f"memory://{tmp_path.name}"
    for target in (out, url):
        run_toy(tmp_path / "in", VALUES, target)
        run_toy(tmp_path / "in", {"a0": 5}, target)
    assert_same_results(out, url, ignore=["sources"])
    assert open_results(url).query("FROM toy_total").value.tolist() == [104]


@given(st.lists(st.floats(0.001, 30), min_size=1, max_size=200), st.integers(1, 16))
def test_batches_keep_every_genome_in_order_and_stay_short(seconds, n_workers):
    batches = make_batches(range(len(seconds)), seconds, n_workers)
    assert [genome for batch in batches for genome in batch] == list(range(len(seconds)))
    assert all(sum(seconds[genome] for genome in batch[:-1]) <= 10 for batch in batches)


def test_a_large_job_gives_every_worker_several_batches_that_shrink():
    sizes = [len(batch) for batch in make_batches(range(10_000), [0.01] * 10_000, 4)]
    assert len(sizes) >= 16
    assert sizes[0] > 4 * sizes[-2]


def test_a_log_file_gets_plain_lines_with_the_time_left(capsys, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    with progress.Progress(quiet=False).track("codon", 1000, 100.0) as advance:
        for clock[0] in (1.0, 30.0, 31.0):
            advance(200, 2, 25.0)
    assert capsys.readouterr().err[9:] == "codon: 200 of 1,000 done, 2 failed, about 2 min left\n"


def test_old_rows_never_make_way_for_a_file_that_is_not_there(tmp_path, out, monkeypatch):
    run_toy(tmp_path / "in", VALUES, out)
    call = GenomeTask.__call__

    def on_another_disk(self):
        receipt = call(self)
        for file in receipt.put.files.values():
            (out / file["staged"]).unlink()
        return receipt

    monkeypatch.setattr(GenomeTask, "__call__", on_another_disk)
    with pytest.raises(RunError, match="Nothing was lost"):
        run_toy(tmp_path / "in", {"a0": 50}, out)
    assert open_results(out).table("toy_values").value.tolist() == list(VALUES.values())
