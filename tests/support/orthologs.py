"""Made-up genes without stop codons, and their descendants."""

from Bio.Data.CodonTable import standard_dna_table

SENSE = sorted(standard_dna_table.forward_table)


def random_gene(n_codons, rng):
    return "".join(rng.choice(SENSE, n_codons))


def mutated(gene, share, rng, n_gaps=0):
    """About this share of the bases change. Each gap inserts or deletes up to ten codons."""
    codons = []
    for at in range(0, len(gene), 3):
        old = gene[at : at + 3]
        new = "".join(rng.choice([*"ACGT".replace(base, "")]) if rng.random() < share else base for base in old)
        codons.append(new if new in SENSE else old)
    for _ in range(n_gaps):
        at, length = rng.integers(len(codons)), rng.integers(1, 11)
        if rng.random() < 0.5:
            del codons[at : at + length]
        else:
            codons[at:at] = rng.choice(SENSE, length)
    return "".join(codons)
