"""The genomes that lend the benchmark their genes' lengths, proteins and GC contents."""

from collections.abc import Mapping

import numpy as np

from regnum.kernels.codon.counting import without_first
from regnum.kernels.codon.known_bias import AMINO_ACIDS, Template
from regnum.pipeline.engine.stages import random_stream
from regnum.pipeline.inputs import read_genome
from regnum.pipeline.options import Paths, as_paths
from regnum.storage.errors import RefusedError
from regnum.storage.results.schema import Column, Kind, Rows, Table, to_numpy
from regnum.storage.results.snapshot import Snapshot

SIMULATED = {"simulated_gc51": (4300, 0.51), "simulated_gc43": (4200, 0.43), "simulated_gc72": (7800, 0.72)}
_COLUMNS = [f"n_{aa.lower()}" for aa in AMINO_ACIDS]
TEMPLATES = Table(
    "codon_benchmark_templates",
    "A gene of a template genome of the benchmark.",
    (
        Column("template", Kind.LABEL, "Its genome; simulated_* if none was given"),
        Column("gc", Kind.FLOAT, "Share of G and C"),
        *(Column(name, Kind.COUNT, f"Codons for {aa}") for name, aa in zip(_COLUMNS, AMINO_ACIDS, strict=True)),
    ),
)


def read_templates(paths: Paths) -> dict[str, Template]:
    """In the order given. With no path, three simulated ones like the paper's in size and GC content."""
    templates = {}
    for path in as_paths(paths):
        genome = read_genome(path)
        if genome.id in templates or not (counts := without_first(genome.codon_counts, genome.triplets.first)).any():
            raise RefusedError(f"{path}: each template needs coding sequences, and a name of its own.")
        templates[genome.id] = Template.of_counts(counts, genome.code)
    return templates or {name: Template.simulated(*shape, random_stream(0, name)) for name, shape in SIMULATED.items()}


def template_rows(templates: Mapping[str, Template]) -> Rows:
    counts = np.concatenate([each.amino_acids for each in templates.values()])
    return TEMPLATES.rows(
        template=[name for name, each in templates.items() for _ in each.gc],
        gc=np.concatenate([each.gc for each in templates.values()]).tolist(),
        **dict(zip(_COLUMNS, counts.T.tolist(), strict=True)),
    )


def stored_templates(snapshot: Snapshot) -> dict[str, Template]:
    rows = snapshot.read(TEMPLATES.name)
    names, gc = np.array(rows["template"].to_pylist()), to_numpy(rows["gc"])
    counts = np.column_stack([to_numpy(rows[column]) for column in _COLUMNS]).astype(np.int64)
    return {name: Template(counts[names == name], gc[names == name]) for name in dict.fromkeys(names.tolist())}
