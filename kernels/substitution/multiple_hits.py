"""The paper's correction for multiple hits: from the observed distance D to the true one, P."""

from typing import NamedTuple

import numpy as np
from scipy.integrate import fixed_quad

from regnum.kernels.arrays import Floats


class Cubic(NamedTuple):
    """P dD/dP = D (1 + c1 D + c2 D^2). It has no other terms, since P must approach D as both approach 0."""

    c1: float
    c2: float

    @classmethod
    def fitted(cls, observed: Floats, derivatives: Floats) -> Cubic | None:
        """By unweighted least squares. None without two different distances."""
        terms = np.column_stack([observed**2, observed**3])
        coefficients, _, rank, _ = np.linalg.lstsq(terms, derivatives - observed)
        return cls(*coefficients.tolist()) if rank == 2 else None

    def corrected(self, observed: Floats) -> Floats:
        """P for each D. NaN from where the cubic first falls to zero: no true distance is long enough for such a D."""
        roots = np.roots([self.c2, self.c1, 1])
        limit = roots.real[np.isreal(roots) & (roots.real > 0)].min(initial=np.inf)
        reachable = np.where(observed < limit, observed, np.nan)

        def integrand(shares: Floats) -> Floats:
            x = np.outer(reachable, shares)
            tail = x * (self.c1 + self.c2 * x)
            return tail / (1 + tail) / shares

        integrals: Floats = fixed_quad(integrand, 0, 1, n=64)[0]
        return reachable * np.exp(-integrals)
