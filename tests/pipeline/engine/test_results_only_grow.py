import gzip
import os
import shutil

import duckdb
import pytest

from regnum.pipeline import RefusedError, RunError, codon, open_results, remove
from regnum.pipeline.analyses.codon.distance import CodonDistance
from regnum.pipeline.analyses.codon.genes import GeneMetrics
from regnum.pipeline.engine import batches
from regnum.storage.results.snapshot import Snapshot
from support.genomes import assert_same_results, fasta, files_under, genome_text, write_genomes


@pytest.fixture
def fresh(tmp_path):
    """What one undisturbed run into a new folder gives."""
    return lambda *inputs, **options: codon(inputs, tmp_path / f"fresh{len(list(tmp_path.iterdir()))}", **options).path


@pytest.fixture
def one_genome_a_task(monkeypatch):
    monkeypatch.setattr(batches, "_LONGEST_SECONDS", 0)


def test_a_rerun_writes_nothing_and_opens_no_genome(genomes, out, monkeypatch):
    codon(genomes, out)
    before = files_under(out)
    monkeypatch.setattr("regnum.pipeline.genomes.reading.GenomeReader.read", None)
    summary = codon(genomes, out).summary
    assert (summary.computed, summary.n_unchanged, summary.failed) == (set(), 4, {})
    assert files_under(out) == before


def test_adding_in_any_order_and_batch_size_equals_one_run(genomes, out, fresh, request):
    expected = fresh(genomes)
    request.getfixturevalue("one_genome_a_task")
    codon([genomes / "g3.ffn", genomes / "g1.ffn"], out)
    assert codon(genomes, out).summary.computed == {"g0", "g2"}
    assert_same_results(out, expected)


def test_earlier_genomes_stay_when_their_files_are_gone(genomes, out):
    codon(genomes / "g0.ffn", out)
    (genomes / "g0.ffn").unlink()
    assert codon(genomes, out).array("codon_occ").attrs["genome_id"] == ["g0", "g1", "g2", "g3"]


def test_a_changed_file_is_recomputed_even_with_its_old_size_and_date(genomes, out, fresh):
    codon(genomes, out)
    before = (genomes / "g1.ffn").stat()
    (genomes / "g1.ffn").write_bytes(genome_text(1).replace(b"\nATGGC", b"\nATGCC"))
    os.utime(genomes / "g1.ffn", ns=(before.st_atime_ns, before.st_mtime_ns))
    (genomes / "g2.ffn").touch()
    assert codon(genomes, out).summary.computed == {"g1"}
    assert_same_results(out, fresh(genomes))


def test_a_moved_or_zipped_file_is_the_same_file(genomes, out):
    codon(genomes, out)
    (genomes / "g0.ffn.gz").write_bytes(gzip.compress(genome_text(0)))
    (genomes / "g0.ffn").unlink()
    results = codon(shutil.move(genomes, genomes.with_name("moved")), out)
    assert not results.summary.computed
    assert results.table("sources").path[0].endswith("moved/g0.ffn.gz")


def test_a_file_that_now_fails_keeps_its_old_rows_until_it_is_mended(genomes, out, fresh):
    expected = fresh(genomes)
    codon(genomes, out)
    (genomes / "g1.ffn").write_text("")
    assert codon(genomes, out).table("failures").genome_id.tolist() == ["g1"]
    assert_same_results(out, expected, ignore=["failures"])
    before = files_under(out)
    assert list(codon(genomes, out).summary.failed) == ["g1"]
    assert files_under(out) == before
    (genomes / "g1.ffn").write_bytes(genome_text(1))
    codon(genomes, out)
    assert_same_results(out, expected)


def test_other_content_from_another_path_needs_replace(genomes, tmp_path, out, fresh):
    codon(genomes, out)
    (tmp_path / "g1.ffn").write_bytes(genome_text(9))
    with pytest.raises(RefusedError, match=r"(?s)genomes/g1.ffn, given .*g1.ffn.*--replace"):
        codon(tmp_path / "g1.ffn", out)
    codon(tmp_path / "g1.ffn", out, replace=True)
    assert_same_results(out, fresh(tmp_path / "g1.ffn", genomes / "g[023].ffn"))


def test_options_are_inherited_and_other_values_need_recompute(genomes, out, fresh, monkeypatch):
    codon(genomes / "g0.ffn", out, keep_first_codon=True)
    codon(genomes, out)
    assert_same_results(out, fresh(genomes, keep_first_codon=True))
    with pytest.raises(RefusedError, match="--keep-first-codon: stored on, given off"):
        codon(genomes, out, keep_first_codon=False)

    expected = fresh(genomes)
    monkeypatch.setattr(CodonDistance, "run", None)  # it does not depend on this option
    assert len(codon(genomes / "g0.ffn", out, keep_first_codon=False, recompute=True).summary.computed) == 4
    assert_same_results(out, expected)


@pytest.mark.usefixtures("one_genome_a_task")
def test_an_interrupted_recompute_shows_only_old_results_and_then_resumes(genomes, out, fresh, monkeypatch):
    old, new = fresh(genomes), fresh(genomes, keep_first_codon=True)
    codon(genomes, out)
    run, seen = GeneMetrics.run, []

    def interrupted_at_g2(self, genome):
        seen.append(genome.id)
        if seen == ["g0", "g1", "g2"]:
            raise KeyboardInterrupt
        return run(self, genome)

    monkeypatch.setattr(GeneMetrics, "run", interrupted_at_g2)
    with pytest.raises(KeyboardInterrupt):
        codon(genomes, out, keep_first_codon=True, recompute=True)
    assert_same_results(out, old)
    assert open_results(out).status().options["keep_first_codon"] is False
    codon(genomes, out, keep_first_codon=True, recompute=True)
    assert seen == ["g0", "g1", "g2", "g2", "g3"]
    assert_same_results(out, new)


def test_a_recompute_neither_mixes_nor_loses_a_genome_that_fails_under_it(genomes, out, fresh):
    (genomes / "odd.ffn").write_text(fasta({"a [pseudo=true]": "ATGGCTTAA"}))
    old = fresh(genomes, all_genes=True)
    codon(genomes, out, all_genes=True)
    with pytest.raises(RunError, match=r"(?s)keep their earlier options.*odd:"):
        codon(genomes, out, all_genes=False, recompute=True)
    assert_same_results(out, old, ignore=["failures"])
    remove(out, "odd")
    codon(genomes, out, all_genes=False, recompute=True)
    assert_same_results(out, fresh(genomes))


def test_a_recompute_without_the_files_is_refused(genomes, out):
    codon(genomes, out)
    (genomes / "g2.ffn").unlink()
    with pytest.raises(RefusedError, match=r"(?s)these are gone.*g2.ffn"):
        codon(genomes, out, seed=5, recompute=True)


def test_results_of_another_stage_version_are_not_mixed(genomes, out, monkeypatch):
    codon(genomes / "g0.ffn", out)
    monkeypatch.setattr(CodonDistance, "version", 1000)
    with pytest.raises(RefusedError, match="computes codon_distance differently"):
        codon(genomes, out)
    assert len(codon(genomes, out, recompute=True).summary.computed) == 4


def test_options_under_which_nothing_was_stored_bind_nobody(genomes, tmp_path, out, fresh):
    (tmp_path / "bad.fa").touch()
    with pytest.raises(RunError, match=r"bad\.fa: is empty"):
        codon(tmp_path / "bad.fa", out, all_genes=True)
    assert open_results(out).table("genomes").empty
    assert codon(genomes, out).status().options["all_genes"] is False
    remove(out, "bad")
    assert_same_results(out, fresh(genomes))


def test_the_sheet_is_inherited_and_other_values_need_recompute(genomes, tmp_path, out):
    sheet = tmp_path / "s.csv"
    sheet.write_text("path,genetic_code,phylum\ngenomes/g0.ffn,4,Bacillota\ngenomes/g1.ffn,11,Bacilota\n")
    codon(samples=sheet, output=out)
    assert codon(genomes, out).table("genomes").genetic_code.tolist() == [4, 11, 11, 11]
    sheet.write_text("path,genetic_code,phylum,ph\ngenomes/g0.ffn,25,,7\ngenomes/g1.ffn,11,Bacillota,\n")
    with pytest.raises(RefusedError, match="g1, phylum: stored 'Bacilota', given 'Bacillota'"):
        codon(samples=sheet, output=out)
    results = codon(samples=sheet, output=out, recompute=True)
    assert results.summary.computed == {"g0"}
    assert results.table("samples").fillna("").to_numpy()[:2].tolist() == [
        ["g0", "25", "7", "Bacillota"],
        ["g1", "11", "", "Bacillota"],
    ]


def test_removing_equals_never_having_added(genomes, out, fresh):
    codon(genomes, out)
    with pytest.raises(RefusedError, match="nothing was removed"):
        remove(out, ["g1", "typo"])
    remove(out, ["g1", "g3"])
    assert_same_results(out, fresh(genomes / "g[02].ffn"))
    assert len(list((out / "arrays").iterdir())) == 2

    assert remove(out, ["g0", "g2"]).arrays == []
    assert duckdb.sql(f"SELECT count(nc) FROM '{out}/tables/codon_genes/*.parquet'").fetchall() == [(0,)]
    codon(genomes, out)
    assert_same_results(out, fresh(genomes))


def test_many_small_shards_are_merged(tmp_path, out, fresh, request):
    genomes = write_genomes(tmp_path / "many", 50, n_genes=20)
    expected = fresh(genomes)
    request.getfixturevalue("one_genome_a_task")
    codon(genomes, out)
    assert len(list((out / "tables" / "codon_genes").iterdir())) == 1
    assert_same_results(out, expected)


def test_a_foreign_folder_or_file_is_left_alone(genomes):
    before = files_under(genomes)
    for target, message in ((genomes, "regnum did not make it"), (genomes / "g0.ffn", "is a file")):
        with pytest.raises(RefusedError, match=message):
            codon(genomes / "g1.ffn", target)
    assert files_under(genomes) == before


def test_provenance_is_recorded(genomes, out):
    results = codon(genomes, out, seed=7)
    (run,) = results.status().runs
    assert (run["action"], run["options"]["seed"], run["n_genomes"]) == ("codon", 7, 4)
    assert run["command"]
    assert run["finished"] >= run["started"]
    assert {"regnum", "python", "numba"} <= run["versions"].keys()
    assert results.table("sources").checksum.nunique() == 4


def test_weights_for_every_genome_are_an_option(genomes, tmp_path, out, fresh):
    for name, weight in (("old.csv", 0.2), ("new.csv", 0.9)):
        (tmp_path / name).write_text(f"codon,cai_w\nGAA,1\nGAG,{weight}\n")
    codon(genomes, out, codon_weights=tmp_path / "old.csv")
    with pytest.raises(RefusedError, match="--codon-weights: another table is stored"):
        codon(genomes, out, codon_weights=tmp_path / "new.csv")
    codon(genomes / "g0.ffn", out, codon_weights=tmp_path / "new.csv", recompute=True)
    assert_same_results(out, fresh(genomes, codon_weights=tmp_path / "new.csv"))


def test_a_sheet_cell_is_stored_only_with_the_results_made_under_it(genomes, tmp_path, out):
    sheet = tmp_path / "s.csv"
    sheet.write_text("path,genetic_code\ngenomes/g0.ffn,11\ngenomes/g1.ffn,11\n")
    codon(samples=sheet, output=out)
    sheet.write_text(sheet.read_text().replace("11", "4"))
    (genomes / "g1.ffn").write_text("")
    results = codon(samples=sheet, output=out, recompute=True)
    assert results.table("samples").genetic_code.tolist() == ["4", "11"]
    assert results.table("genomes").genetic_code.tolist() == [4, 11]


def test_the_row_of_a_genome_that_failed_binds_no_later_sheet(genomes, tmp_path, out):
    sheet = tmp_path / "s.csv"
    sheet.write_text("path,genetic_code\ngenomes/g0.ffn,\ngenomes/g1.ffn,2\n")
    (genomes / "g1.ffn").write_text("")
    codon(samples=sheet, output=out)
    (genomes / "g1.ffn").write_bytes(genome_text(1))
    sheet.write_text(sheet.read_text().replace(",2", ","))
    assert codon(samples=sheet, output=out).table("genomes").genetic_code.tolist() == [11, 11]


def test_held_work_that_was_purged_is_done_again(genomes, out, fresh):
    codon(genomes, out)
    (genomes / "g3.ffn").write_text("")
    with pytest.raises(RunError, match="keep their earlier options"):
        codon(genomes, out, keep_first_codon=True, recompute=True)
    for staged in out.glob("_staging/*/*.part"):
        staged.unlink()
    (genomes / "g3.ffn").write_bytes(genome_text(3))
    codon(genomes, out, keep_first_codon=True, recompute=True)
    assert_same_results(out, fresh(genomes, keep_first_codon=True))


def test_deleted_tables_and_arrays_harm_no_others_and_are_made_again(genomes, out, fresh):
    results = codon(genomes, out)
    for gone in ("tables/codon_usage", "tables/samples", "arrays"):
        shutil.rmtree(out / gone)
    assert len(results.query("FROM codon_distance")) == 4
    with pytest.raises(RunError, match="files in it were deleted"):
        results.query("FROM codon_usage")
    codon(output=out)
    assert_same_results(out, fresh(genomes))


def test_an_array_or_lazy_frame_that_was_replaced_says_so(genomes, out):
    results = codon(genomes, out)
    array, frame = results.array("codon_usage"), results.lazy("codon_genes")
    remove(out, "g0")
    for read in (lambda: array[:], frame.compute):
        with pytest.raises(RunError, match="changed while it was being read"):
            read()


def test_a_reader_that_meets_a_commit_reads_again(genomes, out, monkeypatch):
    results, paths = codon(genomes, out), Snapshot.paths

    def overtaken(self, *args):
        found = paths(self, *args)
        monkeypatch.undo()
        remove(out, open_results(out).table("genomes").genome_id[0])
        return found

    monkeypatch.setattr(Snapshot, "paths", overtaken)
    assert len(results.table("genomes")) == 3
    monkeypatch.setattr(Snapshot, "paths", overtaken)
    assert len(results.query("FROM genomes")) == 2


def test_roles_fill_in_one_genome_and_a_file_that_is_not_needed_is_not_read(genomes, tmp_path, out):
    codon(genomes / "g0.ffn", out, find_trna=False)
    (tmp_path / "g0.fna").write_text(">c\nTAACTAACTAAC\n" * 2 + ">d\nA\n")
    results = codon([tmp_path / "g0.fna"], out, fasta_type="assembly")
    assert not results.summary.computed
    assert results.table("sources").set_index("role").checksum.isna().to_dict() == {"dna": True, "genes": False}
