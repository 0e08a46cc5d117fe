"""docs/tables.md is made from the schemas. Run this file to rewrite it."""

import pkgutil
from importlib import import_module
from pathlib import Path

from regnum import pipeline
from regnum.pipeline import registry
from regnum.pipeline.analyses.compare.profiles import QUALITY, with_headlines
from regnum.storage.results.log import State
from regnum.storage.results.schema import Array, Table

PAGE = Path(__file__).resolve().parents[1] / "docs" / "tables.md"


def schemas():
    """Those that any module names. The columns of `profiles` come from the analyses."""
    modules = [import_module(each.name) for each in pkgutil.walk_packages(pipeline.__path__, "regnum.pipeline.")]
    found = {each for module in modules for each in vars(module).values() if isinstance(each, Table | Array)}
    offers = [registry.part_of(name, "offer").offer(State()) for name in registry.NAMES]
    profiles = with_headlines([*QUALITY, *(each for offer in offers for each in offer.headlines)])
    return sorted([profiles, *(each for each in found if each.name != profiles.name)], key=lambda each: each.name)


def table_reference():
    outputs = schemas()
    lines = ["# Tables and arrays", "", "Generated from the schemas. A value is null where it is undefined."]
    for table in (each for each in outputs if each.kind == "table"):
        lines += ["", f"## {table.name}", "", table.description, "", "| Column | Type | Meaning |", "|---|---|---|"]
        lines += [f"| `{column.name}` | {column.kind.dtype} | {column.description} |" for column in table.columns]
    lines += ["", "## Arrays", "", "| Array | Type | Meaning |", "|---|---|---|"]
    lines += [f"| `{each.name}` | {each.dtype} | {each.description} |" for each in outputs if each.kind == "array"]
    return "\n".join([*lines, ""])


def test_the_table_reference_is_current():
    assert PAGE.read_text() == table_reference()


if __name__ == "__main__":
    PAGE.write_text(table_reference())
