"""What an alignment's score is worth, given the lengths and the compositions of the two proteins, as BLAST has it."""

import math

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Bytes, Floats, Ints
from regnum.kernels.homology.scoring import GAP_EXTEND, GAP_OPEN, RESIDUES, UNKNOWN
from regnum.kernels.homology.vectors import LANES
from regnum.kernels.jit import helper, kernel

FINE = 8  # adjusted scores count in eighths

LAMBDA, _K = 0.267, 0.041  # Karlin and Altschul's parameters for our scores
# How the mean, variance and covariance of an alignment's two lengths grow with its score, with gaps and without.
_MEAN, _VARIANCE, _COVARIANCE = 1.9, 42.6028, 43.6362
_GAPLESS_LAMBDA, _GAPLESS_MEAN, _GAPLESS_VARIANCE = 0.3176, 0.7916, 4.96466
_ENTROPY = 0.44  # nats for each aligned pair, of an adjusted matrix
_PRIOR = 20 * np.array([74, 52, 45, 54, 25, 34, 54, 74, 26, 68, 99, 58, 25, 47, 39, 57, 51, 13, 32, 73]) / 1000


@helper
def _with_gaps(slope: float, gapless_slope: float, score: float) -> float:
    return slope * score + 2 * (GAP_OPEN + GAP_EXTEND) * (gapless_slope - slope)


@helper
def _room(length: int, score: float) -> tuple[float, float]:
    """At how many places of a sequence an alignment of this score can start, on average, and the chance of any."""
    spare = length - _with_gaps(_MEAN, _GAPLESS_MEAN, score)
    spread = math.sqrt(max(2 * _VARIANCE / LAMBDA, _with_gaps(_VARIANCE, _GAPLESS_VARIANCE, score)))
    chance = math.erfc(-spare / spread / math.sqrt(2)) / 2
    return spare * chance + spread * math.exp(-((spare / spread) ** 2) / 2) / math.sqrt(2 * math.pi), chance


@helper
def log_evalue(score: float, query_length: int, subject_length: int, n_residues: float) -> float:
    """``K m n exp(-lambda S)``, with m and n less what the alignment itself takes up (Spouge's correction)."""
    (rows, row_chance), (columns, column_chance) = _room(query_length, score), _room(subject_length, score)
    covariance = max(2 * _COVARIANCE / LAMBDA, _with_gaps(_COVARIANCE, _GAPLESS_VARIANCE, score))
    area = max(rows * columns + covariance * row_chance * column_chance, 1e-300)
    return math.log(_K * area * n_residues / subject_length) - LAMBDA * score


@helper
def rough_least_score(query_length: int, evalue: float, n_residues: float) -> float:
    """The score that reaches `evalue` without the correction, which is up to a quarter too high."""
    return max((math.log(_K * max(query_length * n_residues, 1)) - math.log(evalue)) / LAMBDA, 1)


@kernel
def evalues(scores: Ints, query_lengths: Ints, subject_lengths: Ints, n_residues: float) -> Floats:
    """How many alignments as good chance would give among `n_residues`. The three vectors are of one length."""
    found = np.empty(len(scores))
    for row in range(len(scores)):
        found[row] = math.exp(
            log_evalue(float(scores[row]), query_lengths[row], max(subject_lengths[row], 1), n_residues)
        )
    return found


@helper
def _composition(protein: Bytes) -> Floats:
    counts = np.zeros(len(RESIDUES))
    for residue in protein:
        counts[residue] += 1
    shares, total = counts[:UNKNOWN], 0.0
    for residue in range(UNKNOWN):
        shares[residue] += _PRIOR[residue]
        total += shares[residue]
    for residue in range(UNKNOWN):
        shares[residue] /= total
    return shares


@helper
def _balance(odds: Floats, shares: Floats, factors: Floats, other_factors: Floats) -> None:
    """Set `other_factors` so that the odds of each residue of the other protein average 1."""
    for b in range(UNKNOWN):
        other_factors[b] = 0
    for a in range(UNKNOWN):
        weight = shares[a] * factors[a]
        for b in range(UNKNOWN):
            other_factors[b] += weight * odds[a * UNKNOWN + b]
    for b in range(UNKNOWN):
        other_factors[b] = 1 / other_factors[b]


@helper
def adjusted_table(table: Bytes, one: Bytes, other: Bytes) -> ByteBuffer:
    """The scores nearest to those of `table` that fit the two compositions (Yu and Altschul), times FINE.

    They are ``slope * score + x[a] + y[b]``: x and y give the aligned pairs the right margins, and the slope the
    right entropy. So two proteins gain nothing from being rich in the same residues.
    """
    scores = table.view(np.int8)
    shares, other_shares = _composition(one), _composition(other)
    x, y, odds, powers = np.ones(UNKNOWN), np.ones(UNKNOWN), np.empty(UNKNOWN * UNKNOWN), np.empty(16)
    slope, entropy = _GAPLESS_LAMBDA, _ENTROPY
    for _ in range(3):
        slope *= (_ENTROPY / entropy) ** 0.45
        for score in range(-4, 12):
            powers[score + 4] = math.exp(slope * score)
        for a in range(UNKNOWN):
            for b in range(UNKNOWN):
                odds[a * UNKNOWN + b] = powers[np.uint64(scores[a * LANES + b] + 4)]
        for _ in range(3):
            _balance(odds, shares, x, y)
            _balance(odds, other_shares, y, x)
        entropy = 0.0
        for a in range(UNKNOWN):
            mean = 0.0
            for b in range(UNKNOWN):
                mean += other_shares[b] * y[b] * odds[a * UNKNOWN + b] * scores[a * LANES + b]
            entropy += shares[a] * (x[a] * mean * slope + math.log(x[a])) + other_shares[a] * math.log(y[a])
        entropy = max(entropy, _ENTROPY / 8)

    adjusted = np.empty(len(scores), np.int8)
    for at in range(len(scores)):
        adjusted[at] = max(-128, FINE * scores[at])
    for a in range(UNKNOWN):
        x[a], y[a] = math.log(x[a]), math.log(y[a])
    for a in range(UNKNOWN):
        for b in range(UNKNOWN):
            fine = (slope * scores[a * LANES + b] + x[a] + y[b]) * (FINE / _GAPLESS_LAMBDA)
            adjusted[a * LANES + b] = min(max(np.rint(fine), -128), 127)
    return adjusted.view(np.uint8)
