"""The codon metrics, written from their definitions on strings and dictionaries. None means undefined."""

import math
from collections import Counter, defaultdict
from statistics import fmean

import numpy as np
from Bio.Data import CodonTable
from scipy.optimize import brentq
from scipy.stats import binom


class Gene:
    def __init__(self, codons, code):
        meaning = CodonTable.unambiguous_dna_by_id[code].forward_table
        self.sense = list(meaning)
        self.codons = [codon for codon in codons if codon in meaning]
        self.x = Counter(self.codons)
        self.families = group(self.sense, meaning.get)
        self.boxes = group(self.sense, lambda codon: (meaning[codon], codon[:2]))
        self.synonymous = [family for family in self.families if len(family) > 1]

    def n(self, family):
        return sum(self.x[codon] for codon in family)

    def shares(self, family):
        return [self.x[codon] / self.n(family) for codon in family]

    def share_at(self, position, bases):
        return fmean(codon[position] in bases for codon in self.codons)

    def combine(self, homozygosity, impute):
        sizes = Counter(map(len, self.families))
        means = {}
        for size in sizes.keys() - {1}:
            usable = [homozygosity(f) for f in self.families if len(f) == size and self.n(f) >= 2]
            usable = [value for value in usable if value > 1e-6]
            means[size] = fmean(usable) if usable else None
        if impute:
            means = {size: mean or (None if size == 3 else 1 / size) for size, mean in means.items()}
        if sizes[3] == 1 and means[3] is None and means[2] and means[4]:
            means[3] = (means[2] + means[4]) / 2
        if not impute and None in means.values():
            return None
        total = sizes[1] + sum(sizes[size] / (mean or 1 / size) for size, mean in means.items())
        return min(total, len(self.sense) if impute else 61)

    def wright(self, family):
        return (self.n(family) * sum(p * p for p in self.shares(family)) - 1) / (self.n(family) - 1)

    def nc(self):
        lone = any(count == 1 and size not in (1, 3) for size, count in Counter(map(len, self.families)).items())
        return self.combine(self.wright, impute=lone)

    def nc_impute(self):
        return self.combine(self.wright, impute=True)

    def nc_prime(self, background=None):
        bases = background or Counter("".join(self.codons) + "ACGT")

        def novembre(family):
            expected = normalised([math.prod(bases[base] for base in codon) for codon in family])
            n = self.n(family)
            chi_square = n * sum((p - e) ** 2 / e for p, e in zip(self.shares(family), expected, strict=True))
            return (chi_square + n - len(family)) / (len(family) * (n - 1))

        return self.combine(novembre, impute=True)

    def nc_dagger(self):
        total = 0
        for boxes in group(self.boxes, len):
            weighted = sum(self.n(b) * sum(((self.x[c] + 1) / (self.n(b) + len(b))) ** 2 for c in b) for b in boxes)
            total += len(boxes) * (sum(map(self.n, boxes)) / weighted if weighted else len(boxes[0]))
        return total

    def rcbs(self):
        def enrichment(codon):
            return self.x[codon] / len(self.codons) / math.prod(self.share_at(i, codon[i]) for i in range(3))

        return math.exp(sum(n * math.log(enrichment(codon)) for codon, n in self.x.items()) / len(self.codons)) - 1

    def cdc(self):
        bases = []
        for position in range(3):
            s, r = self.share_at(position, "GC"), self.share_at(position, "AG")
            bases.append({"A": (1 - s) * r, "T": (1 - s) * (1 - r), "G": s * r, "C": s * (1 - r)})
        expected = {codon: math.prod(bases[i][codon[i]] for i in range(3)) for codon in self.sense}
        dot = sum(self.x[codon] * e for codon, e in expected.items())
        return 1 - dot / (math.hypot(*self.x.values()) * math.hypot(*expected.values()))

    def scuo(self):
        used = [family for family in self.synonymous if self.n(family)]
        order = sum(self.n(f) * (1 - entropy(self.shares(f)) / math.log(len(f))) for f in used)
        return order / sum(map(self.n, used)) if used else None

    def gc_null(self):
        """Each family in use, with the most even shares that give the gene's GC content."""
        used = [family for family in self.families if self.n(family)]

        def null(family, beta):
            return normalised([math.exp(-beta * n_gc(codon)) for codon in family])

        def gap(beta):
            return sum(
                (self.n(f) * q - self.x[codon]) * (n_gc(codon) - min(map(n_gc, f)))
                for f in used
                for codon, q in zip(f, null(f, beta), strict=True)
            )

        beta = 20 if gap(20) >= 0 else -20 if gap(-20) <= 0 else brentq(gap, -20, 20, xtol=1e-13)
        return [(family, null(family, beta)) for family in used]

    def icub(self):
        null = self.gc_null()
        most = sum(self.n(f) * entropy(shares) for f, shares in null)
        return 20 + 41 * sum(self.n(f) * entropy(self.shares(f)) for f, _ in null) / most if most >= 1e-6 else None

    def hcub(self):
        observed = expected = 0
        for family, shares in self.gc_null():
            n = self.n(family)
            observed += sum(math.sqrt(self.x[codon]) for codon in family) - math.sqrt(n)
            expected += sum(binom.pmf(range(n + 1), n, q) @ np.sqrt(range(n + 1)) for q in shares) - math.sqrt(n)
        return 20 + 41 * observed / expected if expected >= 1e-3 else None

    def gc(self):
        return fmean(map(n_gc, self.codons)) / 3

    def gc1(self):
        return self.share_at(0, "GC")

    def gc2(self):
        return self.share_at(1, "GC")

    def gc3(self):
        return self.share_at(2, "GC")

    def gc3s(self):
        thirds = [codon[2] in "GC" for family in self.synonymous for codon in family for _ in range(self.x[codon])]
        return fmean(thirds) if thirds else None

    def cai(self, reference):
        logs = [
            math.log((reference[codon] or 0.5) / max(reference[other] or 0.5 for other in family))
            for family in self.synonymous
            for codon in family
            for _ in range(self.x[codon])
        ]
        return math.exp(fmean(logs)) if logs else None

    def milc(self, reference):
        total = 0
        for family in (family for family in self.families if self.n(family)):
            expected = normalised([reference[codon] or 0.5 for codon in family])
            pairs = zip(self.shares(family), expected, strict=True)
            total += 2 * self.n(family) * sum(p * math.log(p / g) for p, g in pairs if p) - (len(family) - 1)
        return total / len(self.codons) + 0.5


def group(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def normalised(values):
    return [value / sum(values) for value in values]


def entropy(shares):
    return -sum(p * math.log(p) for p in shares if p)


def n_gc(codon):
    return sum(base in "GC" for base in codon)
