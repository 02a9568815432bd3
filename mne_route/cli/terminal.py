"""Keep users' text as text on a terminal."""

import sys
from textwrap import fill
from typing import Any


def printable(text: Any) -> str:
    """Spell out the control characters in a name, which a terminal would obey."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def say(*paragraphs: str) -> None:
    """Print paragraphs at once, wrapped between words."""
    for text in paragraphs:
        print(
            fill(printable(text), 100, break_long_words=False, break_on_hyphens=False), flush=True
        )


def wants_progress() -> bool:
    """Tell whether someone is watching: progress bars would only clutter a log."""
    return sys.stderr.isatty()
