"""The words that options take. The command line reads this, so it imports nothing of regnum's."""

from typing import Literal

Estimator = Literal["neighbours", "windows", "pairs"]
DnaModel = Literal["f84", "jc69", "k80", "hky85", "gtr"]
