"""The command line's arguments."""

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .terminal import printable

OUR_MODELS = ("pipeline", "trirouter", "dmbedn", "covariance")
BASELINES = ("csp", "tangent", "running", "fbcsp", "xdawn", "cca")
PARADIGMS = ("rhythm", "evoked", "steady-state")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"mne-route: error: {printable(message)} (see {self.prog} --help)\n")


def _number(kind: type, low: float, high: float, wanted: str) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"expected {wanted}, got {text}")
        return value

    return number


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None


def _percent(text: str) -> float:
    value = float(text.removesuffix("%"))
    if not (value == 0 or 1 <= value < 100):
        raise argparse.ArgumentTypeError(f"expected 0, or 1 to 99 percent, got {text}")
    return value / 100


_percent.__name__ = "percent"
_SECONDS = _number(float, -3600, 3600, "seconds from the event")
_HERTZ = _number(float, 0, 1e5, "a frequency in Hz")


def make_parser() -> argparse.ArgumentParser:
    """Build the parser. Each command has a module of its name, with a ``run(args)``."""
    parser = _Parser(
        prog="mne-route", description="Denoise and decode EEG with missing electrodes."
    )
    parser.add_argument("--version", action="version", version=f"mne-route {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, add_arguments in [
        ("demo", "compare the models on simulated trials, offline", _add_demo),
        ("evaluate", "cross-validate the models as electrodes go missing", _add_evaluate),
        ("denoise", "clean a whole recording of eye and muscle activity", _add_denoise),
        ("fit", "train a model and save it", _add_fit),
        ("predict", "classify trials with a saved model", _add_predict),
    ]:
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        add_arguments(command)
        command.add_argument("--overwrite", action="store_true", help="replace existing output")
    return parser


def _add_files(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="what MNE reads, or folders of it")
    add("--reference", nargs="+", metavar="NAME", help="re-reference to these, or to the average")
    _add_reading(command)


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--montage", help="MNE's name for the cap, or a file of positions; 10-05 names need none")
    add("--encoding", default="utf-8", help="that of EDF and BDF annotations (default: utf-8)")


def _add_trials(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    _add_files(command)
    add("--events", nargs="+", metavar="NAME", help="the classes: T1, a code, or left=1")
    add("--paradigm", choices=PARADIGMS, help="what tells the classes apart (default: rhythm)")
    window = "seconds from the event (default: by paradigm, or as epoched)"
    add("--tmin", type=_SECONDS, help=window)
    add("--tmax", type=_SECONDS, help=window)
    add("--band", nargs=2, type=_HERTZ, metavar=("LOW", "HIGH"), help="Hz (default: each model's)")
    add("--channels", nargs="+", metavar="NAME", help="use only these (default: all EEG)")
    add(
        "--subjects",
        type=_pattern,
        metavar="REGEX",
        help=r"the part of a path that names the subject, such as 'S\d+' (default: BIDS, or one)",
    )
    add("--pretrained", type=Path, metavar="MODEL", help="start from this file of mne-route fit")
    add("--seed", type=_number(int, 0, 2**32 - 1, "a seed of 0 or more"), default=0)


def _add_demo(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--report", type=Path, metavar="HTML", help="write a report with figures")
    add("--csv", type=Path, help="write the table of scores")


def _add_evaluate(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    _add_trials(command)
    add(
        "--models",
        nargs="+",
        choices=[*OUR_MODELS, *BASELINES],
        help="pipeline is the denoiser and TriRouter (default: it and the paradigm's baselines)",
    )
    add(
        "--missing",
        nargs="+",
        type=_percent,
        default=[0, 0.25, 0.5, 0.75],
        metavar="PERCENT",
        help="shares of the channels to lose (default: 0 25 50 75)",
    )
    add(
        "--loss",
        nargs="+",
        choices=["random", "regional", "patch"],
        default=["random"],
        help="which channels go (default: random)",
    )
    add("--lose", nargs="+", action="append", default=[], metavar="NAME", help="also lose these")
    add(
        "--draws", type=_number(int, 1, 1000, "1 to 1000"), default=2, help="masks a fold and share"
    )
    add("--folds", type=_number(int, 2, math.inf, "2 or more"), default=5, help="at most this many")
    protocol = command.add_mutually_exclusive_group().add_argument
    protocol("--across-subjects", action="store_true", help="leave one subject out")
    protocol("--forward", action="store_true", help="test only on what follows the training")
    protocol("--test", nargs="+", type=Path, metavar="FILE", help="test on these alone")
    add(
        "--recentre",
        action=argparse.BooleanOptionalAction,
        help="follow each test file's drift (default: with the three options above)",
    )
    add("--jobs", type=_number(int, 1, math.inf, "1 or more"), default=1, help="fits at once")
    _add_demo(command)


def _add_denoise(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("input", type=Path, metavar="IN", help="a recording or epochs that MNE reads")
    add("output", type=Path, metavar="OUT", help="ends in .fif, .edf, .bdf, .vhdr or .set")
    _add_reading(command)
    add("--channels", nargs="+", metavar="NAME", help="clean only these (default: all EEG)")
    add("--strength", type=_number(float, 0, 1, "0 to 1"), default=1.0, help="share to remove")
    add("--report", type=Path, metavar="HTML", help="write a report of what was removed")


def _add_fit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    _add_trials(command)
    add("--model", choices=OUR_MODELS, help="(default: pipeline, or that of --pretrained)")
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="the file to write")


def _add_predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", type=Path, metavar="MODEL", help="a file from mne-route fit")
    _add_files(command)
    add("--events", nargs="+", metavar="NAME", help="where trials start (default: the classes)")
    add(
        "--every",
        type=_number(float, 0.01, 1e6, "0.01 seconds or more"),
        metavar="SECONDS",
        help="start a trial this often, in place of events",
    )
    add(
        "--recentre",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="follow each file's drift, from its earlier trials (default: on)",
    )
    add("--csv", type=Path, help="write the table here (default: standard output)")
