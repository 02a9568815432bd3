"""The ``mne-route`` command. Nothing heavy loads before the arguments are read."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any
from warnings import catch_warnings, filterwarnings

from .arguments import make_parser
from .terminal import printable

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and give its exit status."""
    argv = [str(word) for word in (sys.argv[1:] if argv is None else argv)]
    args = make_parser().parse_args(argv)
    args.argv = argv
    try:
        with import_module("mne").use_log_level("warning"), catch_warnings(record=True) as caught:
            filterwarnings("ignore", "(?s)This filename .* does not conform to MNE")
            import_module(f"{__name__}.{args.command}").run(args)
    except BrokenPipeError:
        return 1
    except (ValueError, OSError, MemoryError) as error:
        _tell("error", str(error) or "Out of memory. Pass fewer files or shorter trials.")
        return 1
    except KeyboardInterrupt:
        return 130
    # Held back until now, so that a failure is one line.
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        _tell("warning", message)
    return 0


def _tell(kind: str, message: Any) -> None:
    line = " ".join(part.strip() for part in str(message).splitlines())
    print(f"mne-route: {kind}: {printable(line)}", file=sys.stderr)
