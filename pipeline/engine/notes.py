"""What stages have to say in words: what deserves a look, what was left out and why, and how to supply it."""

from collections.abc import Collection

from regnum.storage.results.schema import Column, Kind, Rows, Table
from regnum.storage.results.snapshot import Snapshot

WARNINGS = Column("warnings", Kind.TEXT, "What deserves a look")  # for any table with a row per genome
NOTES = Table(
    "notes",
    "Something that an analysis across genomes left out, and why. The report shows each in its place.",
    (Column("topic", Kind.LABEL, "The table that it concerns"), Column("note", Kind.TEXT, "What, why, and what to do")),
)


def note(topic: Table, text: str) -> Rows:
    return NOTES.rows(topic=topic.name, note=text)


def notes_in(snapshot: Snapshot, topics: Collection[str], unit: str = "") -> list[str]:
    stored = snapshot.narrowed([NOTES], unit=unit)
    rows = stored.records(NOTES.name)
    return list(dict.fromkeys(row["note"] for row in rows if row["topic"] in topics))
