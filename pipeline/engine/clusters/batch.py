"""Workers in the jobs of a batch system, through dask-jobqueue. A job that ends is replaced."""

import itertools
import logging
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import dask
import dask_jobqueue
import platformdirs
from distributed import Client, Future

from regnum.pipeline.engine.clusters.cluster import Cluster
from regnum.pipeline.engine.clusters.keys import temporary_security
from regnum.pipeline.engine.clusters.settings import (
    HTTP_ADDRESS,
    SCHEDULER_SETTINGS,
    WORKER_ENVIRONMENT,
    WORKER_SETTINGS,
)
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.resources import BYTES_PER_WORKER, Resources, Work, as_bytes
from regnum.storage.errors import RefusedError, RegnumError, RunError
from regnum.storage.results.log import Commit
from regnum.storage.wording import counted, listing

_USUAL_CORES, _USUAL_BYTES_PER_CORE = 4, 4_000_000_000
_SECONDS_WORTH_A_CORE, _MOST_JOBS_UNASKED = 120.0, 16
_RESTART_SECONDS = 60.0  # a job whose workers stay away longer than a nanny needs to restart them is given up
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0  # between questions to the queue, which a whole site shares
_MOST_FALSE_STARTS = 3  # for each job that is wanted
_LONGER_WALLTIMES = {"00:30:00": "02:00:00", "00:30": "02:00"}  # in place of dask-jobqueue's defaults
_SBATCH_VARIABLES = {
    "SBATCH_PARTITION": "queue",
    "SBATCH_ACCOUNT": "account",
    "SBATCH_TIMELIMIT": "walltime",
    **dict.fromkeys(("SBATCH_MEM_PER_NODE", "SBATCH_MEM_PER_CPU"), "memory"),
    **dict.fromkeys(("SBATCH_OUTPUT", "SBATCH_ERROR"), "log_directory"),
}


@dataclass
class _Submitted:
    job: Any
    absent_since: float | None  # None while it has a worker
    has_worked: bool = False


class BatchJobs(Cluster):
    """The jobs are kept here, as dask-jobqueue's own scaling neither replaces one nor reports a refusal."""

    usual_wait: ClassVar = 3600.0

    def __init__(self, client: Client, resources: Resources, progress: Progress) -> None:
        super().__init__(client, resources, progress)
        self._options = self._deployment.new_spec["options"]
        self._jobs: dict[str, _Submitted] = {}  # by name; its workers are called that, or that and a number
        self._names = (f"job{number}" for number in itertools.count(1))
        self._n_wanted = self._n_false_starts = 0
        self._due = 0.0
        self._refusal = ""
        self._n_turned_away = 0
        # These variables would go before the lines of the job's script.
        self._overriding = [variable for variable, option in _SBATCH_VARIABLES.items() if self._options.get(option)]

    @property
    def n_workers(self) -> int:
        """Batches are cut for all that are wanted, though some are still queued."""
        return max(self._n_wanted * int(self._options["cores"]), 1)

    def size_for(self, work: Work) -> None:
        n_cores = min(work.seconds / _SECONDS_WORTH_A_CORE, work.n_items)
        wanted = self._resources.jobs or min(max(math.ceil(n_cores / self._options["cores"]), 1), _MOST_JOBS_UNASKED)
        if wanted > self._n_wanted:
            is_first, self._n_wanted = not self._n_wanted, wanted
            self._submit()
            if is_first and not self._jobs:
                raise RefusedError(f"{self._refusal}\nCheck --queue, --account, --cores, --memory and --walltime.")
            self._progress.say(
                f"{counted(len(self._jobs), 'job')} of {counted(self._options['cores'], 'core')} submitted; "
                f"their logs are in {self._options['log_directory']}"
            )

    def cancel_all(self) -> None:
        for each in self._jobs.values():
            self._deployment.sync(each.job.close)

    def _submit(self) -> None:
        """A site may limit the jobs of one user, so those that it takes go on without the rest."""
        scheduler = self._deployment.scheduler
        while len(self._jobs) < self._n_wanted:
            name = next(self._names)
            job = self._deployment.job_cls(scheduler.contact_address or scheduler.address, name=name, **self._options)
            program = job.submit_command
            job.submit_command = " ".join(["env", *(f"-u {each}" for each in self._overriding), program])
            try:
                self._deployment.sync(job.start)
            except (RuntimeError, ValueError, OSError) as error:
                self._refusal = f"{program} did not take a job: {str(error).rpartition('stderr:')[2].strip()}"
                return
            self._jobs[name], self._refusal = _Submitted(job, time.monotonic()), ""

    def _replace_lost(self) -> None:
        now, at_work = time.monotonic(), set(map(_job_of, self._workers.values()))
        for name, each in self._jobs.items():
            if name in at_work and not each.has_worked:
                each.has_worked, self._n_false_starts = True, 0
            each.absent_since = None if name in at_work else each.absent_since or now
        absent = {name: now - each.absent_since for name, each in self._jobs.items() if each.absent_since}
        if now < self._due or len(self._jobs) - len(absent) == self._n_wanted:
            return
        self._due = now + min(max(min(absent.values(), default=math.inf) / 4, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        queued = self._queued() if absent else None
        for name, seconds in absent.items():
            each = self._jobs[name]
            has_ended = queued is not None and each.job.job_id not in queued
            if has_ended or (each.has_worked and seconds > _RESTART_SECONDS):
                self._deployment.sync(self._jobs.pop(name).job.close)
                self._n_false_starts += not each.has_worked
                self._progress.say(f"Job {each.job.job_id} has ended, and is replaced.")
        if self._n_false_starts < _MOST_FALSE_STARTS * self._n_wanted:
            self._submit()
        elif not self._jobs:
            raise RunError(
                f"{counted(self._n_false_starts, 'job')} ended before a worker started. {self._last_words()}"
            )

    def _turn_away(self, future: Future[Commit | str], why: str) -> None:
        """One node in hundreds may have lost a mount. Its job is cancelled, and so replaced."""
        (holders,) = self.client.who_has([future]).values()
        self._counted_at = -math.inf
        self._look_after_workers()
        for name in {_job_of(self._workers[address]) for address in holders if address in self._workers}:
            if each := self._jobs.pop(name, None):
                self._deployment.sync(each.job.close)
                self._n_turned_away += 1
                self._progress.say(f"Job {each.job.job_id} cannot do this run, and is replaced: {why}")
        if self._n_turned_away >= _MOST_FALSE_STARTS * self._n_wanted:
            super()._turn_away(future, why)

    def _queued(self) -> dict[str, str] | None:
        """The state of each of the user's jobs that has not ended, by id. None if that cannot be told."""
        if self._resources.jobqueue != "slurm":
            return None
        command = ["squeue", "--noheader", "--all", f"--user={os.getuid()}", "--format=%i %T (%r)"]
        # A user's SQUEUE_STATES and the like would hide jobs that are alive.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
        try:
            lines = subprocess.check_output(command, env=environment, text=True, stderr=subprocess.DEVNULL, timeout=30)
        except OSError, subprocess.SubprocessError:
            return None
        return {id: state for id, _, state in (line.strip().partition(" ") for line in lines.splitlines())}

    def _why_no_workers(self) -> str:
        states = self._queued() or {}
        jobs = [f"job {each.job.job_id} {states.get(each.job.job_id, '')}" for each in self._jobs.values()]
        why = self._refusal or "Its jobs are still queued, or cannot reach this machine:"
        return f"{why}{listing(jobs, 3)}\n{self._last_words()}"

    def _last_words(self) -> str:
        folder = Path(self._options["log_directory"])
        logs = [log for log in folder.iterdir() if log.is_file() and log.stat().st_size]
        if not logs:
            return f"No job has left a log in {folder}, which the compute nodes must share."
        newest = max(logs, key=os.path.getmtime)
        return f"{newest} ends:{listing(newest.read_text(errors='replace').splitlines()[-4:])}"


def _job_of(worker: Mapping[str, Any]) -> str:
    return str(worker["name"]).partition("-")[0]


@contextmanager
def batch_jobs(resources: Resources, progress: Progress) -> Iterator[Cluster]:
    system = str(resources.jobqueue)
    kind = getattr(dask_jobqueue, f"{system.upper()}Cluster")
    if not shutil.which(program := shlex.split(kind.job_cls.submit_command)[0]):
        raise RefusedError(f"there is no {program} on this machine. Run this where {system.upper()} takes jobs.")
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(SCHEDULER_SETTINGS))
        folder = stack.enter_context(_private_folder(system))
        try:
            queue = stack.enter_context(kind(**job_options(resources, folder)))
        except (ValueError, TypeError, RuntimeError) as error:
            raise RefusedError(f"Dask's configuration jobqueue.{system} cannot be used: {error}") from None
        jobs = BatchJobs(stack.enter_context(Client(queue, set_as_default=False)), resources, progress)
        stack.callback(jobs.cancel_all)
        yield jobs


def job_options(resources: Resources, folder: Path) -> dict[str, Any]:
    """For dask-jobqueue: the user's options, else Dask's configuration, else ours. What is None it looks up itself."""
    configured = dask.config.get(f"jobqueue.{resources.jobqueue}")

    def setting(name: str) -> Any:
        return dask.config.get(name, None, config=configured)

    cores = int(resources.cores or setting("cores") or _USUAL_CORES)
    memory = as_bytes(str(resources.memory or setting("memory") or cores * _USUAL_BYTES_PER_CORE))
    if memory < cores * BYTES_PER_WORKER:
        raise RefusedError(
            f"a job of {cores} cores needs 500MB or more for each. Give more --memory, or fewer --cores."
        )
    environment = {
        f"DASK_{name.upper().replace('.', '__').replace('-', '_')}": on for name, on in WORKER_SETTINGS.items()
    }
    exports = [f"export {name}={shlex.quote(str(value))}" for name, value in (environment | WORKER_ENVIRONMENT).items()]
    account = {"account" if resources.jobqueue in ("slurm", "pbs") else "project": resources.account}
    return account | {
        "queue": resources.queue,
        "walltime": resources.walltime or _LONGER_WALLTIMES.get(setting("walltime")),
        "cores": cores,
        "processes": cores,  # one thread each, as on a local cluster
        "memory": memory,
        "job_name": "regnum" if setting("name") == "dask-worker" else None,
        "python": setting("python") or shlex.quote(sys.executable),
        "job_script_prologue": [*exports, *(setting("job-script-prologue") or ())],
        "worker_extra_args": [
            "--no-dashboard",
            "--dashboard-address",
            HTTP_ADDRESS,
            *(setting("worker-extra-args") or ()),
        ],
        "log_directory": _expanded(setting("log-directory") or folder / "logs"),
        "security": temporary_security(folder / "keys"),
        "scheduler_options": {"dashboard": True, "dashboard_address": HTTP_ADDRESS}
        | (setting("scheduler-options") or {}),
        "silence_logs": logging.CRITICAL,
    }


@contextmanager
def _private_folder(system: str) -> Iterator[Path]:
    """For the jobs' keys and logs, on a disk that the nodes share. The logs stay if the run fails."""
    shared = dask.config.get(f"jobqueue.{system}.shared-temp-directory", None) or platformdirs.user_state_dir("regnum")
    try:
        os.makedirs(shared := _expanded(shared), exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="regnum-jobs-", dir=shared))
        (folder / "keys").mkdir()
    except OSError as error:
        raise RefusedError(
            f"cannot keep the jobs' keys in {shared} ({error.strerror}). Set jobqueue.{system}.shared-temp-directory "
            "in Dask's configuration to a folder that the compute nodes share."
        ) from None
    spent = folder
    try:
        yield folder
    except RegnumError:
        spent = folder / "keys" if any(folder.glob("logs/*")) else folder
        raise
    finally:
        shutil.rmtree(spent, ignore_errors=True)


def _expanded(path: str | Path) -> str:
    return os.path.abspath(os.path.expanduser(os.path.expandvars(path)))
