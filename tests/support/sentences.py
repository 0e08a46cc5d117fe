"""Genomes as lists of proteins that are lists of words: their grammar from the definitions, and a store of them."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar

import numpy as np
import pandas as pd

from regnum.kernels.domains.entropy import describe
from regnum.pipeline.analyses.grammar.tables import BIGRAMS, END, ENTROPY, START
from regnum.pipeline.engine.driver import run_job
from regnum.pipeline.engine.job import Analysis, Job, Stages
from regnum.pipeline.engine.progress import Progress
from regnum.pipeline.engine.resources import Resources
from regnum.pipeline.engine.stages import GenomeStage
from regnum.pipeline.engine.subjects import Subject, source_at
from regnum.storage.results.folder import Folder
from regnum.storage.results.store import Store
from support.toy import TextReader


def naive_bigrams(proteins):
    return Counter(pair for protein in proteins for pair in pairwise([START, *protein, END]))


def naive_cross_entropy(target, source, vocabulary):
    names, grammar = described(source, n_shuffles=0)
    bigrams, width = grammar.bigrams, vocabulary + 1
    seen = {(names[a], names[b]): p for a, b, p in zip(bigrams.first, bigrams.second, bigrams.smoothed, strict=True)}
    unseen = grammar.values["p0"] / (width**2 - len(seen))
    counts, bits = naive_bigrams(target), 0
    for pair, count in counts.items():
        followers = [p for (first, _), p in seen.items() if first == pair[0]]
        bits -= count * math.log2(seen.get(pair, unseen) / (sum(followers) + unseen * (width - len(followers))))
    return bits / counts.total()


def described(proteins, seed=0, n_shuffles=100):
    """The name of each word, and the grammar."""
    names, words = np.unique([word for protein in proteins for word in protein], return_inverse=True)
    offsets = np.cumsum([0, *map(len, proteins)])
    return [*names.tolist(), START, END], describe(words, offsets, np.random.default_rng(seed), n_shuffles)


def random_proteins(rng, n_proteins, words):
    """Zipf's law over these words, in the order given."""
    weights = 1 / np.arange(1, len(words) + 1)
    lengths = rng.geometric(0.6, n_proteins)
    drawn = rng.choice(words, lengths.sum(), p=weights / weights.sum())
    return [each.tolist() for each in np.split(drawn, np.cumsum(lengths)[:-1])]


def three_superkingdoms():
    """Proteomes and their sheet. Eukaryotes repeat their domains; bacteria and archaea are drawn alike."""
    rng, proteomes, sheet = np.random.default_rng(1), {"empty": []}, {"empty": {"domain": "Archaea"}}
    lineages = [
        *({"domain": "Bacteria", "phylum": f"phylum {number % 2}"} for number in range(12)),
        *[{"domain": "Archaea"}] * 3,
        *({"domain": "Eukaryota", "kingdom": kingdom} for kingdom in ["Metazoa"] * 6 + ["Fungi"] * 2),
        {},
    ]
    for number, lineage in enumerate(lineages):
        proteins = random_proteins(rng, rng.integers(150, 400), [f"PF{each}" for each in range(150)])
        proteomes[f"g{number}"] = [each[:1] * 4 for each in proteins] if "kingdom" in lineage else proteins
        sheet[f"g{number}"] = lineage
    return proteomes, sheet


def prototype_proteomes(shared):
    rows = pd.read_csv(shared / "reference/grammar/prototype_architectures.tsv.gz", sep="\t")
    return {
        genome: [words.split() for words in own.architecture.repeat(own.proteins)]
        for genome, own in rows.groupby("genome")
    }


@dataclass(frozen=True)
class Describe(GenomeStage):
    name: ClassVar = "toy_grammar"
    version: ClassVar = 1
    outputs: ClassVar = (BIGRAMS, ENTROPY)

    def run(self, genome):
        proteins = json.loads(genome)
        names, grammar = described(proteins)
        first, second = ([names[word] for word in words] for words in (grammar.bigrams.first, grammar.bigrams.second))
        yield BIGRAMS.rows(**vars(grammar.bigrams) | {"first": first, "second": second})
        status = "ok" if proteins else "no domains"
        yield ENTROPY.rows(status=status, n_proteins=len(proteins) + 9, n_residues=None, **grammar.values)


def stored(folder, proteomes, stages=(), sheet=None):
    """A snapshot of these proteomes' results, with those of the stages across genomes."""
    (inputs := folder / "inputs").mkdir(parents=True, exist_ok=True)
    subjects = []
    for number, (name, proteins) in enumerate(proteomes.items()):
        (path := inputs / str(number)).write_text(json.dumps(proteins))
        subjects.append(Subject(name, {"text": source_at(str(path))}, (sheet or {}).get(name, {})))
    analysis = Analysis("toy", {}, lambda _: Stages(TextReader(), (Describe(),)))
    job = Job("toy", [analysis], subjects, {}, across_genomes=lambda _: stages)
    run_job(job, Folder.at(folder / "results"), Resources(workers=1), Progress(quiet=True))
    with Store(Folder.at(folder / "results")) as store:
        return store.snapshot
