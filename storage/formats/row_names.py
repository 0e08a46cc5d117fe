"""Names that IQ-TREE, RAxML and PHYLIP leave as they are, and that can be turned back."""

import re

_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]|_(?=x[0-9A-F]{2})")
_ESCAPE = re.compile(r"_x((?:10|[0-9A-F])?[0-9A-F]{2,4})_")


def safe_name(name: str) -> str:
    """Any other character than a letter, digit, dot, dash or underscore is spelled out: ``a:b`` is ``a_x3A_b``."""
    return _UNSAFE.sub(lambda found: f"_x{ord(found[0]):02X}_", name)


def original_name(name: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), name)
