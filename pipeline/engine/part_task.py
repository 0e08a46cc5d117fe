"""One part of a stage across genomes, on a worker or in process. Its receipt is a commit."""

import traceback
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from regnum.pipeline.engine.stages import Part, PartStage, StoredGenomeStage, Text, random_stream
from regnum.storage.errors import RefusedError, RunError
from regnum.storage.results.arrays import Tile, write_tile
from regnum.storage.results.log import Commit, Failure, State, StoredFile
from regnum.storage.results.schema import GENOME_ID, Table
from regnum.storage.results.shards import RowWriter
from regnum.storage.results.snapshot import Snapshot


@dataclass(frozen=True)
class PartTask:
    stage: PartStage
    part: Part
    key: str
    unit: str
    inputs: Snapshot
    staging: str
    arrays: Mapping[str, str]  # where each output array is being filled

    @property
    def label(self) -> str:
        return self.stage.name

    def __call__(self) -> Commit:
        """A fault of the stage comes back as a failure, so that others can go on. One of the disk stops the run."""
        try:
            return self._compute()
        except OSError, RunError:
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            reason = f"met a fault in regnum itself ({type(error).__name__} in {place.name}: {error}). Please report it"
            if isinstance(error, MemoryError | RefusedError):
                reason = "ran out of memory" if isinstance(error, MemoryError) else str(error)
            return Commit(State(failures={self.part.label: Failure(stage=self.stage.name, path="", reason=reason)}))

    def _compute(self) -> Commit:
        folder, receipt = self.inputs.folder, Commit()
        writers: dict[str, RowWriter] = {}
        by_genome = isinstance(self.stage, StoredGenomeStage)
        with ExitStack() as stack:
            for table in (output for output in self.stage.outputs if isinstance(output, Table)):
                writer = RowWriter(folder, self.staging, table, self.stage.full_name, by_genome=by_genome)
                writers[table.name] = stack.enter_context(writer)
                if not by_genome:
                    writer.add(self.unit)
            for output in self.stage.run(self.inputs, self.part, random_stream(0, self.key)):
                if isinstance(output, Tile):
                    write_tile(folder, self.arrays[output.array.name], output)
                elif isinstance(output, Text):
                    receipt.put.files[output.path] = self._staged(output)
                elif by_genome:
                    writers[output.table.name].add(output.values[GENOME_ID.name], output)
                else:
                    writers[output.table.name].extend(output)
        receipt.put.files |= {writer.path: writer.record for writer in writers.values()}
        return receipt

    def _staged(self, text: Text) -> StoredFile:
        staged = f"{self.staging}/{uuid.uuid4().hex}.part"
        with self.inputs.folder.writing(staged) as file:
            file.write(text.content)
        return StoredFile(
            kind="text",
            name=text.path,
            stage=self.stage.full_name,
            by_genome=False,
            units=[self.unit],
            rows=text.content.count(b"\n"),
            bytes=len(text.content),
            staged=staged,
        )
