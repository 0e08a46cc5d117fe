"""Small files that people type or save from a spreadsheet."""

import math

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decode(content: bytes) -> str | None:
    """None if it is not text. Ids and paths are not prose, so the order of preference decides, not what looks best."""
    from charset_normalizer import from_bytes

    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    best = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    return None if best is None else str(best)
