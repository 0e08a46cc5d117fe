"""The words that options take. The command line reads this, so it imports nothing of regnum's."""

from typing import Literal

Estimator = Literal["d_ml", "d_paper"]
Centre = Literal["median", "mean"]
