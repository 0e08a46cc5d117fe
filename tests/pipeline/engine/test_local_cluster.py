import os
import subprocess
import sys
import urllib.error
import urllib.request

import psutil
import pytest
from distributed import Client, Security
from distributed.core import Status

from regnum.pipeline import RunError, codon
from regnum.pipeline.analyses.codon.analysis import ANALYSIS
from regnum.pipeline.engine import resources
from regnum.pipeline.engine.clusters.local import local_client
from support.genomes import assert_same_results


@pytest.fixture(scope="module")
def client():
    with local_client(1, 4 << 30) as own:
        yield own


def test_a_local_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    listeners = [each for process in processes for each in process.net_connections() if each.status == "LISTEN"]
    assert len(listeners) >= 3
    assert {each.laddr.ip for each in listeners} == {"127.0.0.1"}


def test_a_client_with_another_key_is_refused(client):
    assert client.scheduler.address.startswith("tls://127.0.0.1:")
    with pytest.raises((OSError, RuntimeError)):
        Client(client.scheduler.address, security=Security.temporary(), timeout=2, set_as_default=False)


def test_the_dashboard_is_on_without_its_log_and_api_pages(client):
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with fetch(client.dashboard_link, timeout=30) as page:
        assert b"bokeh" in page.read()
    for path in ("info/main/logs.html", "json/identity.json", "api/v1/get_workers", "metrics"):
        with pytest.raises(urllib.error.HTTPError, match="404"):
            fetch(client.dashboard_link.replace("status", path), timeout=30)


def test_an_existing_client_is_used_and_left_open_and_tasks_are_named_by_stage(client, genomes, tmp_path, out):
    codon(genomes, out, client=client)
    names = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes))
    stages = ANALYSIS.stages(ANALYSIS.defaults).across_genomes
    assert set(names) == {"codon_genomes", *(stage.name for stage in stages), "compare", "profiles"}
    assert_same_results(out, codon(genomes, tmp_path / "alone").path)


def test_the_size_of_the_job_decides_whether_a_cluster_starts(genomes, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(resources, "available_cores", lambda: 2)
    codon(genomes, tmp_path / "small")
    assert "dashboard" not in capsys.readouterr().err
    monkeypatch.setattr("regnum.pipeline.engine.fused._SECONDS_PER_GENOME", 10)
    codon(genomes, tmp_path / "large")
    assert "2 workers; dashboard: http://127.0.0.1:" in capsys.readouterr().err


def test_a_script_needs_no_main_guard(genomes, tmp_path, out):
    (tmp_path / "script.py").write_text(
        f"from regnum.pipeline import codon\n"
        f"print(len(codon({str(genomes)!r}, {str(out)!r}, workers=2, report=False).summary.computed))"
    )
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True, timeout=120) == "4\n"


def test_a_run_leaves_the_callers_environment_as_it_was(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "32")
    before = dict(os.environ)
    with local_client(1, 4 << 30) as own:
        assert list(own.run(os.getenv, "OMP_NUM_THREADS").values()) == ["1"]
    assert dict(os.environ) == before


def test_a_paused_worker_is_no_worker(client, genomes, out):
    def set_status(dask_worker, name):
        dask_worker.status = Status[name]

    client.run(set_status, name="paused")
    try:
        with pytest.raises(RunError, match="paused for lack of memory"):
            codon(genomes, out, client=client, worker_wait=1)
    finally:
        client.run(set_status, name="running")
