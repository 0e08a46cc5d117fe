"""The words that options take. The command line reads this, so it imports nothing of regnum's."""

from typing import Literal

Mode = Literal["default", "exact", "fast"]
Words = Literal["clan", "family"]
Overlaps = Literal["score", "type-first", "same-clan", "none"]
Distance = Literal["ratio", "complement", "difference"]
NegativeBranches = Literal["keep", "zero"]
