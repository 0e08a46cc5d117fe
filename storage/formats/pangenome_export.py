"""Write a table of states as it is, or for programs that read Roary's or Panaroo's output."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import BinaryIO

import numpy as np

from regnum.kernels.flux.states import FRAGMENT, LETTERS, PRESENT, StateTable
from regnum.storage.formats.pangenome_cells import LONGEST_WORD, guarded, state_of_short_id
from regnum.storage.formats.pangenome_header import PANAROO_HEADINGS, ROARY_HEADINGS
from regnum.storage.formats.pangenome_lines import quoted

GenesOf = Callable[[int], Sequence[Sequence[str]]]  # from a family's number, the ids of its genes in each genome

_READS_AS_MARK = re.compile(r"[;\t]|_(?=refound_|(pseudo|stop|len)\s*$)")


def write_states(table: StateTable, file: BinaryIO) -> None:
    _write_matrix(table, "family", LETTERS, file)


def write_rtab(table: StateTable, file: BinaryIO) -> None:
    """A fragment is 0, and a gene that the assembly cut is 1."""
    _write_matrix(table, "Gene", "0011", file)


def write_roary(table: StateTable, genes: GenesOf, products: Sequence[str], file: BinaryIO) -> None:
    """Roary knows no fragments, so the cells that are filled are those that are 1 in the Rtab."""
    file.write(_roary_line([*ROARY_HEADINGS, *table.genomes]))
    for number, (family, product) in enumerate(zip(table.families, products, strict=True)):
        cells, ids, n_genes = [""] * len(table.genomes), genes(number), 0
        rows = np.flatnonzero(table.states[:, number] >= PRESENT).tolist()
        for row in rows:
            own = ids[row] or [f"{table.genomes[row]}_unannotated_{number + 1}"]
            cells[row] = "\t".join(map(_plain_id, own))
            n_genes += len(own)
        counts = [str(len(rows)), str(n_genes), f"{round(n_genes / max(len(rows), 1), 2):g}"]
        leading = [family, "", product, *counts]
        file.write(_roary_line([*leading, *[""] * (len(ROARY_HEADINGS) - len(leading)), *cells]))


def write_panaroo(table: StateTable, genes: GenesOf, products: Sequence[str], file: BinaryIO) -> None:
    """A cell names only the first of its paralogs, since to Panaroo several genes are the pieces of one."""
    file.write(_panaroo_line([*PANAROO_HEADINGS, *table.genomes]))
    refound = itertools.count()
    for number, (family, product) in enumerate(zip(table.families, products, strict=True)):
        cells, ids, states = [""] * len(table.genomes), genes(number), table.states[:, number]
        for row in np.flatnonzero(states).tolist():
            gene = _plain_id(ids[row][0]) if ids[row] else f"{row}_refound_{next(refound)}"
            cells[row] = f"{gene}_pseudo" if states[row] == FRAGMENT else gene
        file.write(_panaroo_line([family, "", product, *cells]))


def _write_matrix(table: StateTable, heading: str, letters: str, file: BinaryIO) -> None:
    file.write("\t".join(quoted(cell, "\t") for cell in (heading, *table.genomes)).encode() + b"\n")
    symbols = np.frombuffer(letters.encode(), np.uint8)
    row = np.frombuffer(b"\t-" * len(table.genomes) + b"\n", np.uint8).copy()
    for family, states in zip(table.families, table.states.T, strict=True):
        row[1::2] = symbols[states]
        file.write(quoted(family, "\t").encode() + row.tobytes())


def _plain_id(gene: str) -> str:
    """Whatever would be read as a mark is escaped as in GFF3, and an id such as 0 or NA gets a prefix."""
    if len(gene.strip()) <= LONGEST_WORD and state_of_short_id(gene.strip()) != PRESENT:
        return f"gene_{gene}"
    return _READS_AS_MARK.sub(lambda mark: f"%{ord(mark[0]):02X}", gene)


def _roary_line(cells: Iterable[str]) -> bytes:
    return ('"' + '","'.join(cell and guarded(cell).replace('"', '""') for cell in cells) + '"\n').encode()


def _panaroo_line(cells: Iterable[str]) -> bytes:
    return (",".join(cell and quoted(guarded(cell), ",") for cell in cells) + "\n").encode()
