"""The words that options take. The command line reads this, so it imports nothing of regnum's."""

from typing import Literal

FastaType = Literal["cds", "assembly", "proteins"]
Level = Literal["contig", "scaffold", "chromosome", "complete"]
