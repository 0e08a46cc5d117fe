"""The words that options take. The command line reads this, so it imports nothing of regnum's."""

from typing import Literal

Preset = Literal["strict", "relaxed"]
Seeds = Literal["auto", "fast", "medium", "sensitive"]
Query = Literal["median", "longest", "shortest"]
Breaks = Literal["unsure", "fragment", "present"]
Unseen = Literal["no_present", "all_absent", "constant", "none"]
ExportFormat = Literal["states", "rtab", "roary", "panaroo"]
