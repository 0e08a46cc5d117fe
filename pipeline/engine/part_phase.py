"""Bring the stages that work across genomes up to date."""

import uuid
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from regnum.pipeline.engine.executors import Executor
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.stages import Part, PartStage, digest
from regnum.pipeline.engine.tasks import PartTask
from regnum.storage.errors import RunError
from regnum.storage.results.arrays import create_array, finish_array
from regnum.storage.results.log import Commit, Needs, in_unit
from regnum.storage.results.schema import Array
from regnum.storage.results.store import Store

_ATTEMPTS = 3


class PartPhase:
    """One stage, set against the store as it is when the stages before it are done."""

    def __init__(self, stage: PartStage, store: Store) -> None:
        self._stage, self._store = stage, store
        self._inputs = store.snapshot.narrowed((*stage.inputs, *stage.optional_inputs), unit=stage.unit)
        files = self._inputs.state.files.values()
        self._upstream = {name: store.state.units(name) for name in sorted({file["stage"] for file in files})}
        has_inputs = {file["name"].partition("@")[0] for file in files if file["units"]} >= {
            each.name for each in stage.inputs
        }
        self._parts = list(stage.parts(self._inputs)) if has_inputs else []
        self._everything = digest(self._upstream)
        self._keys = {part.label: self._key(part) for part in self._parts}

        self._arrays = [output for output in stage.outputs if isinstance(output, Array)]
        # A stage that fills arrays has one result; any other has one per part.
        self._wanted = {"": digest(self._keys)} if self._arrays and self._parts else self._keys
        self._stored = store.state.units(stage.full_name)

    @property
    def is_current(self) -> bool:
        return self._wanted == self._stored

    @property
    def work(self) -> tuple[float, int]:
        """About how many seconds it takes, and in how many tasks."""
        return sum(part.seconds for part in self._parts), len(self._parts)

    def run(self, executor: Executor, progress: Progress) -> None:
        # All that is out of date goes first, so that parts made under different options are never seen together.
        outdated = [
            f"{self._stage.full_name}/{unit}" for unit, key in self._stored.items() if self._wanted.get(unit) != key
        ]
        self._store.commit(Commit(drop={"keys": outdated}))
        stale = {unit for unit, key in self._wanted.items() if self._stored.get(unit) != key}
        if stale and self._arrays:
            self._fill_arrays(executor, progress)
        elif stale:
            for finished in self._execute([p for p in self._parts if p.label in stale], {}, executor, progress):
                commit = Commit()
                for part, receipt in finished:
                    commit.absorb(receipt)
                    self._record(commit, part)
                self._store.commit(commit)

    def _key(self, part: Part) -> str:
        if part.genomes is None:
            return digest(self._stage.recipe, part.label, part.index, self._everything)
        upstream = [
            units
            if f"{stage}/{next(iter(units), '')}" in self._store.state.needs
            else list(map(units.get, part.genomes))
            for stage, units in self._upstream.items()
        ]
        return digest(self._stage.recipe, part.label, part.index, upstream)

    def _record(self, commit: Commit, part: Part) -> None:
        name = f"{self._stage.full_name}/{part.label}"
        commit.put.keys[name] = self._wanted[part.label]
        genomes = None if part.genomes is None else list(part.genomes)
        commit.put.needs[name] = Needs(stages=list(self._upstream), genomes=genomes)

    def _fill_arrays(self, executor: Executor, progress: Progress) -> None:
        folder, commit = self._store.folder, Commit()
        staged = {array.name: f"{self._store.staging}/{uuid.uuid4().hex}.zarr" for array in self._arrays}
        for array, layout in self._stage.layouts(self._inputs).items():
            create_array(folder, staged[array.name], array, layout)
        for finished in self._execute(self._parts, staged, executor, progress):
            for _, receipt in finished:
                commit.absorb(receipt)
        for array in self._arrays:
            own = replace(array, name=in_unit(array.name, self._stage.unit))
            commit.put.files |= finish_array(folder, staged[array.name], own, self._stage.full_name, self._wanted[""])
        self._record(commit, Part())
        self._store.commit(commit)

    def _execute(
        self, parts: Sequence[Part], arrays: Mapping[str, str], executor: Executor, progress: Progress
    ) -> Iterator[list[tuple[Part, Commit]]]:
        staging = self._store.staging
        queue = deque(
            PartTask(
                self._stage, part, self._keys[part.label], "" if arrays else part.label, self._inputs, staging, arrays
            )
            for part in parts
        )
        deaths: Counter[str] = Counter()
        n_done = 0
        with progress.track(self._stage.full_name, len(parts), len(parts)) as advance:
            for finished in executor.run(queue):
                done = [(task.part, receipt) for task, receipt in finished if receipt is not None]
                yield done
                for task in (task for task, receipt in finished if receipt is None):
                    deaths[task.key] += 1
                    if deaths[task.key] == _ATTEMPTS:
                        raise RunError(
                            f"{task.label} {task.part.label} lost its worker {_ATTEMPTS} times. Give it more memory."
                        )
                    queue.append(task)
                n_done += len(done)
                advance(n_done, 0, n_done)
