"""Small pieces of the messages that regnum prints."""

from collections.abc import Sequence


def listing(items: Sequence[str], most: int = 10) -> str:
    """Indented lines for a message, cut off after `most`."""
    lines = [*items[:most], *([f"and {len(items) - most:,} more"] if len(items) > most else [])]
    return "".join(f"\n  {line}" for line in lines)


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def some(n: int, noun: str, example: str) -> str:
    return example if n == 1 else f"{counted(n, noun)}, such as {example}"


def with_examples(what: str, noun: str, finding: str, items: Sequence[str], most: int = 5) -> list[str]:
    """One line that counts the items and names the first few, or no line if there are none."""
    examples = ", ".join(items[:most]) + (", ..." if len(items) > most else "")
    return [f"{what}: {counted(len(items), noun)} {finding} ({examples})"] if items else []


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def printable(text: str) -> str:
    """Control characters in an id or a header must not drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
