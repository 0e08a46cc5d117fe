"""sequence_report.jsonl of NCBI Datasets: a line of JSON per sequence of one assembly."""

import json

from regnum.kernels.text.spans import Spans
from regnum.storage.errors import InputError
from regnum.storage.formats.annotation import names_an_organelle
from regnum.storage.formats.compressed import Stream


def read_organelles(stream: Stream) -> Spans:
    """The names of the sequences that it places on an organelle."""
    lines, _ = Spans.whole(stream.whole()).split("\n")
    try:
        rows = [
            {key.replace("_", "").lower(): str(value) for key, value in json.loads(line).items()}
            for line in lines[names_an_organelle(lines)].to_list()
        ]
    except ValueError, AttributeError, RecursionError:
        raise InputError(stream.path, "is not a sequence report in JSON lines. Download it again.") from None
    is_organelle = names_an_organelle(Spans.of(row.get("assignedmoleculelocationtype", "") for row in rows))
    keys = ("refseqaccession", "genbankaccession", "sequencename")
    return Spans.of(row.get(key, "") for row, is_one in zip(rows, is_organelle, strict=True) if is_one for key in keys)
