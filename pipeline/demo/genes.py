"""The gene families of the study: their proteins, who has them, and how each genus spells them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from regnum.kernels.arrays import Floats, Ints, Ints2, offsets_of
from regnum.kernels.codon.genetic_code import DEFAULT_CODE, genetic_code
from regnum.kernels.codon.occ import PAIR_CODONS
from regnum.kernels.codon.simulate import choose_codons
from regnum.kernels.flux.genomes import SimulatedGenome, simulate_genomes
from regnum.kernels.flux.genomes_evolution import Evolution, Genes
from regnum.kernels.flux.simulation import simulate_table
from regnum.kernels.flux.states import PRESENT, StateTable, Unobservable
from regnum.kernels.phylo.tree import Tree
from regnum.pipeline.demo.design import FLUX, Genus, Phylogeny
from regnum.pipeline.demo.domains import DomainFamilies

_CODE = genetic_code(DEFAULT_CODE)
_N_RIBOSOMAL = 40
_USUAL_BIAS, _RIBOSOMAL_BIAS = (0.0, 1.8), (1.8, 2.5)  # the power to which a gene takes its genus's preferences


@dataclass(frozen=True, eq=False)
class GenePool:
    """Everything is by family, in the order of the table's columns."""

    table: StateTable
    architectures: Ints2
    bias: Floats
    products: tuple[str, ...]
    ancestors: Genes

    @classmethod
    def drawn(
        cls, n_families: int, phylogeny: Phylogeny, domains: DomainFamilies, random: np.random.Generator
    ) -> GenePool:
        table = simulate_table(phylogeny.tree_of_events, FLUX, n_families, Unobservable(), random)
        ribosomal = np.argsort((table.states != PRESENT).sum(axis=0), kind="stable")[:_N_RIBOSOMAL]
        bias = random.uniform(*_USUAL_BIAS, n_families)
        bias[ribosomal] = random.uniform(*_RIBOSOMAL_BIAS, len(ribosomal))
        products = [f"simulated protein {number}" for number in range(1, n_families + 1)]
        for number, family in enumerate(ribosomal, start=1):
            products[family] = f"50S ribosomal protein L{number}"
        architectures = domains.architectures(n_families, random)
        proteins = [domains.protein(each, random) for each in architectures]
        return cls(table, architectures, bias, tuple(products), _back_translated(proteins, random))

    def seen_in(self, clade: Tree) -> tuple[StateTable, Ints]:
        """The states of the families that are whole in one of its genomes, and which families those are."""
        states = self.table.states[[self.table.genomes.index(strain) for strain in clade.tip_labels]]
        own = np.flatnonzero((states == PRESENT).any(axis=0))
        return StateTable(tuple(clade.tip_labels), tuple(self.table.families[at] for at in own), states[:, own]), own

    def genomes(self, phylogeny: Phylogeny, random: np.random.Generator) -> Iterator[tuple[str, SimulatedGenome]]:
        """Each with its name, and with its genes' families numbered as in the pool."""
        evolution = Evolution(self.ancestors, np.ones(len(self.bias), np.bool_), random)
        genera = {genus.name: genus for genus in phylogeny.clades}
        for tip, inherited in evolution.to_tips(self.ancestors, phylogeny.backbone):
            genus = genera[phylogeny.backbone.labels[tip]]
            tree = phylogeny.clades[genus]
            table, own = self.seen_in(tree)
            ancestor = self._spelled(inherited, genus, random).take(own)
            # Substitutions in the two-codon amino acids would wear away the differences between genes that make D.
            for genome in simulate_genomes(
                tree, table, ancestor, genus.n_contigs, random, PAIR_CODONS.ravel().tolist()
            ):
                yield table.genomes[genome.row], replace(genome, families=own[genome.families])

    def _spelled(self, genes: Genes, genus: Genus, random: np.random.Generator) -> Genes:
        """The same proteins, with the codon bias of this genus."""
        codons, is_sense = genes.codons.copy(), _CODE.is_sense[genes.codons]
        gene = np.repeat(np.arange(len(self.bias)), genes.lengths)[is_sense]
        synonyms: Ints = _CODE.families.membership.argmax(axis=0)[codons[is_sense]]
        preference = random.lognormal(0, 0.7, 64)
        codons[is_sense] = choose_codons(synonyms, gene, genus.xi, genus.gamma, preference, self.bias, random)
        return Genes(codons, genes.offsets)


def _back_translated(proteins: list[str], random: np.random.Generator) -> Genes:
    """With stop codons, and without bias."""
    residues = np.frombuffer("".join(f"{protein}*" for protein in proteins).encode(), np.uint8)
    meanings, codons = np.frombuffer(_CODE.amino_acids.encode(), np.uint8), np.empty_like(residues)
    for meaning in np.unique(meanings):
        sites = np.flatnonzero(residues == meaning)
        codons[sites] = random.choice(np.flatnonzero(meanings == meaning), len(sites))
    return Genes(codons, offsets_of(np.array([len(protein) + 1 for protein in proteins])))
