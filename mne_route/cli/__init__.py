"""The ``mne-route`` command. Nothing heavy loads before the arguments are read."""

import gc
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from .arguments import make_parser
from .remedies import as_options
from .terminal import printable

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    if argv is None:
        # As a program. Searching the libraries' objects for garbage as they load is slow.
        gc.set_threshold(50_000)
        argv = sys.argv[1:]
    argv = [str(word) for word in argv]
    args = make_parser().parse_args(argv)
    args.argv = argv
    held: dict[str, None] = {}

    def show(message: Any, category: type[Warning], *_: Any) -> None:
        # What an output will lack is said before it is written. The rest waits for success, so
        # that a failure is one line.
        if category.__name__ == "FormatWarning":
            _tell("warning", message)
        else:
            held[str(message)] = None

    try:
        with import_module("mne").use_log_level("warning"), warnings.catch_warnings():
            warnings.filterwarnings("always", category=UserWarning, module="mne_route")
            warnings.showwarning = show  # type: ignore[assignment]
            import_module(f"{__name__}.{args.command}").run(args)
    except BrokenPipeError:
        return 1
    except (ValueError, OSError, MemoryError) as error:
        _tell("error", str(error) or "Out of memory. Pass fewer files or shorter trials.")
        return 1
    except KeyboardInterrupt:
        return 130
    for message in held:
        _tell("warning", message)
    return 0


def _tell(kind: str, message: Any) -> None:
    line = " ".join(part.strip() for part in str(message).splitlines())
    print(f"mne-route: {kind}: {printable(as_options(line))}", file=sys.stderr)
