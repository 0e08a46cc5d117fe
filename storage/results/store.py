"""A store opened for writing: commit, publish, and what a change does to the results already there."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any, Self

from regnum.storage.errors import AccessError, RefusedError, RunError, StorageError
from regnum.storage.results.folder import ARRAY_METADATA, Folder
from regnum.storage.results.lease import LEASES, Lease
from regnum.storage.results.log import LOG, Commit, Log, StoredFile, in_unit
from regnum.storage.results.shards import rewrite
from regnum.storage.results.snapshot import Snapshot, not_in_place, still_staged

STAGING = "_staging"
HELD = f"{STAGING}/held"

_SMALL_SHARD_BYTES = 4 << 20
_MERGED_SHARD_BYTES = 64 << 20
_MOST_SMALL_SHARDS = 48


def open_log(folder: Folder) -> Log:
    """The log of an existing store."""
    if not (log := Log(folder)).length:
        found = "holds no regnum results" if folder.exists() else "does not exist"
        raise RefusedError(f"{folder} {found}. Give the folder that a run wrote with -o.")
    return log


class Store:
    """Use as a context manager. Opening finishes whatever a killed run left half done."""

    def __init__(self, folder: Folder, log: Log | None = None) -> None:
        _refuse_foreign(folder)
        self.folder = folder
        self.run = uuid.uuid4().hex[:16]
        self.staging = f"{STAGING}/{self.run}"
        self._log = log or Log(folder)
        try:
            self._lease = Lease(folder, self.run)
        except OSError as error:
            raise RefusedError(f"cannot write to {folder} ({error.strerror or error}). Use another folder.") from None
        try:
            self._log.catch_up()
            self._publish(self._log.last, still_staged(folder, self._log.last.put.files))
            self.follows_a_kill = self._lease.was_taken_over
            if self.follows_a_kill or not self._log.length:
                self._log.append(Commit(), self.run)  # if the old run still lives, its next commit now fails
            self._sweep()
            self.lost = self._note_lost_files()
        except BaseException:
            self._lease.release()
            raise
        self.state = self._log.state
        self.is_settled = True  # false while a commit is under way, and after one has failed
        self._with_next_commit = Commit()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if self.is_settled and not self.folder.names(HELD):
                self.folder.delete(self.staging, is_folder=True)
        except OSError, StorageError:
            pass  # a worker is still writing there, or the storage is away; the next run sweeps it
        finally:
            self._lease.release()
        if isinstance(error, AccessError) and self.run in self.state.runs:
            raise StorageError(*error.args) from None  # too late to be a refusal

    @property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.folder, self.state, unsettled=())

    def announce(self, run: dict[str, Any]) -> None:
        """This run's provenance. It goes in with its first commit, so a run that changes nothing leaves no trace."""
        self._with_next_commit.put.runs[self.run] = run

    def commit(self, commit: Commit) -> None:
        """In one step: add these results, take out the ones they replace, and retire what was made from those."""
        if not commit:
            return
        if missing := self.missing_from_staging(commit):
            raise RunError(
                f"{self.folder.url(missing[0])} was written, and is now gone or cut short. Nothing was lost. Make sure "
                "that the workers and the driver see the same folder, and run the same command again."
            )
        self._with_next_commit.absorb(commit)
        commit, self._with_next_commit = self._with_next_commit, Commit()
        self._retire_dependents(commit)
        self._take_out_old_rows(commit)
        filled = {file["name"] for file in commit.put.files.values() if file["kind"] == "table"}
        commit.dropping("files").extend(
            path for path, file in self.state.files.items() if not file["units"] and file["name"] in filled
        )
        for folder in {file["staged"].rpartition("/")[0] for file in commit.put.files.values()}:
            self.folder.sync(folder)
        self.is_settled = False
        self._log.append(commit, self.run)
        self._publish(commit, commit.put.files)
        self.is_settled = True

    def remove(self, genomes: Iterable[str], units: Collection[str] = ()) -> None:
        """Take out everything that the store knows of these genomes and named units."""
        gone = set(genomes)
        drop = {section: sorted(gone) for section in ("metadata", "sources", "failures", "left_out")}
        drop["extras"] = [name for name in self.state.extras if name.partition("/")[2] in gone]
        drop["keys"] = [n for n in self.state.keys if n.partition("/")[2] in gone and n not in self.state.needs]
        drop["keys"] += sorted(self.state.results_of(units))
        drop["settings"] = [in_unit("", unit) for unit in units]
        commit = Commit(drop=drop)
        for name, unit in self.state.named_units.items():
            if name not in units and gone.intersection(members := unit.get("genomes", ())):
                commit.put.settings[in_unit("", name)] = unit | {"genomes": sorted(set(members) - gone)}
        self.commit(commit)

    def compact(self) -> None:
        """Merge a per-genome table's small shards once there are many."""
        commit = Commit()
        for name in self.state.names("table"):
            small = {
                path: file
                for path, file in self.state.files_of(name).items()
                if file["bytes"] < _SMALL_SHARD_BYTES and file["by_genome"]
            }
            if len(small) > _MOST_SMALL_SHARDS:
                groups: dict[int, dict[str, StoredFile]] = defaultdict(dict)
                total = 0
                for path, file in sorted(small.items(), key=lambda item: item[1]["units"][:1]):
                    total += file["bytes"]
                    groups[total // _MERGED_SHARD_BYTES][path] = file
                for group in groups.values():
                    commit.put.files |= rewrite(self.folder, self.staging, group)
                commit.dropping("files").extend(small)
        self.commit(commit)

    def hold(self, commit: Commit) -> None:
        """Keep finished work aside, across runs, until all of it can be committed together."""
        self.folder.write(f"{HELD}/{uuid.uuid4().hex}.json", commit.encode(self.run))

    def held(self) -> dict[str, Commit]:
        names = [f"{HELD}/{name}" for name in self.folder.names(HELD) if name.endswith(".json")]
        return dict(zip(names, self.folder.each(partial(Commit.read, self.folder), names), strict=True))

    def forget_held(self, name: str = HELD) -> None:
        self.folder.delete(name, is_folder=name == HELD)

    def missing_from_staging(self, commit: Commit) -> list[str]:
        """Old rows must never be deleted for new ones that are not there."""
        sizes = {file["staged"]: file["bytes"] for file in commit.put.files.values()}
        found = self.folder.sizes(sizes)
        return [name for name, size in sizes.items() if found.get(name) != size]

    def _note_lost_files(self) -> list[str]:
        """Someone short of disk space may have deleted a table. Its results are marked as out of date."""
        state, repair = self._log.state, Commit()
        lost = not_in_place(self.folder, state.files)
        repair.dropping("files").extend(lost)
        repair.put.keys = {f"{file['stage']}/{unit}": "lost" for file in lost.values() for unit in file["units"]}
        if lost:
            self._log.append(repair, self.run)
            self._publish(repair, {})
        return sorted({file["name"] for file in lost.values()})

    def _retire_dependents(self, commit: Commit) -> None:
        changed = [*commit.put.keys, *commit.dropping("keys")]
        standing = {name: needs for name, needs in self.state.needs.items() if name not in commit.put.keys}
        while changed:
            genomes: dict[str, set[str]] = defaultdict(set)
            whole = set()
            for name in changed:
                stage, _, unit = name.partition("/")
                genomes[stage].add(unit)
                if name in self.state.needs or name in commit.put.needs:
                    whole.add(stage)
            changed = [
                name
                for name, needs in standing.items()
                for stage in genomes.keys() & needs["stages"]
                if needs["genomes"] is None or stage in whole or not genomes[stage].isdisjoint(needs["genomes"])
            ]
            for name in changed:
                standing.pop(name, None)
            commit.dropping("keys").extend(changed)
        commit.dropping("needs").extend(name for name in commit.dropping("keys") if name in self.state.needs)

    def _take_out_old_rows(self, commit: Commit) -> None:
        old: dict[str, set[str]] = defaultdict(set)
        for name in (*commit.put.keys, *commit.dropping("keys")):
            if name in self.state.keys:
                stage, _, unit = name.partition("/")
                old[stage].add(unit)
        touched = {
            path: file
            for path, file in self.state.files.items()
            if file["stage"] in old and not old[file["stage"]].isdisjoint(file["units"])
        }
        commit.dropping("files").extend(touched)
        untouched = (file for path, file in self.state.files.items() if path not in touched)
        present = {file["name"] for file in (*untouched, *commit.put.files.values()) if file["kind"] == "table"}
        for path, file in touched.items():
            # A per-genome table keeps one shard, even an empty one, so that a glob still finds its columns.
            is_last = file["name"] not in present and file["by_genome"]
            if is_last or not old[file["stage"]].issuperset(file["units"]):
                commit.put.files |= rewrite(self.folder, self.staging, {path: file}, old[file["stage"]])
                present.add(file["name"])

    def _publish(self, commit: Commit, staged: Mapping[str, StoredFile]) -> None:
        """Old files go first: a glob may miss rows for a moment, but never sees them twice. Safe to repeat."""

        def delete(path: str) -> None:
            if is_array := path.endswith(".zarr"):
                self.folder.delete(f"{path}/{ARRAY_METADATA}")  # first, so that an open array can tell that it is gone
            self.folder.delete(path, is_folder=is_array)

        def move(path: str) -> None:
            self.folder.move(staged[path]["staged"], path, is_array=staged[path]["kind"] == "array")

        published = commit.put.files.keys() - staged  # a tree may have the name of the one that it has replaced
        self.folder.each(delete, sorted(set(commit.drop.get("files", ())) - published))
        self.folder.each(move, staged)

    def _sweep(self) -> None:
        # Held work whose files have left was committed by a run that was killed before it could forget it.
        held = [commit for commit in self.held().values() if not self.missing_from_staging(commit)]
        in_use = {file["staged"].rpartition("/")[0] for commit in held for file in commit.put.files.values()}
        for name in self.folder.names(STAGING):
            if f"{STAGING}/{name}" not in in_use | ({HELD} if held else set()):
                try:
                    self.folder.delete(f"{STAGING}/{name}", is_folder=True)
                except OSError:
                    continue  # a worker that outlived its run is still writing there


def _refuse_foreign(folder: Folder) -> None:
    if folder.is_file():
        raise RefusedError(f"{folder} is a file. Give a new or empty folder for the results.")
    names = set(folder.names()) - {".DS_Store"}
    is_store = LOG in names and "00000001.json" in folder.names(LOG)
    is_unborn = not names or (LEASES in names and names <= {LOG, LEASES})  # a first run was killed at once
    if not (is_store or is_unborn):
        raise RefusedError(
            f"{folder} is not empty, and regnum did not make it, so it is left alone. Give a new or empty folder."
        )
