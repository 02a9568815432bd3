"""Hand the arguments that name files and trials to ``mne_route.io``, and say what was read."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import io
from ..gate import Layout
from ..gate.names import list_names, locate
from ..io import find_files
from ..io.cutting import list_reasons
from ..io.outputs import check_outputs


def reading_options(args: Namespace) -> dict[str, Any]:
    """Give the options that every reader of trials takes."""
    return {name: getattr(args, name) for name in ("events", "reference", "montage", "encoding")}


def read_trials(
    args: Namespace, tmin: float | None, tmax: float | None, more: Sequence[Path] = ()
) -> io.TrialSet:
    """Cut ``args.events`` from each of ``args.files`` and ``more``."""
    return io.read_trials(
        [*args.files, *more],
        tmin=tmin,
        tmax=tmax,
        paradigm=args.paradigm or "rhythm",
        channels=args.channels,
        # A copy spoils a score, whichever of the two was meant; training can do without it.
        copies="drop" if args.command == "fit" else "raise",
        **reading_options(args),
    )


def check_results(args: Namespace, outputs: Sequence[Path | None], *inputs: Path | None) -> None:
    """Refuse, before any work is done, outputs that would replace an input or another file."""
    check_outputs(outputs, args.overwrite, [*find_files(args.files), *filter(None, inputs)])


def describe_trials(trials: io.TrialSet, layout: Layout) -> str:
    """Say what was read, and what was left out."""
    classes, counts = np.unique(trials.labels, return_counts=True)
    shares = ", ".join(f"{count} {name}" for name, count in zip(classes, counts, strict=True))
    used = layout.header.ch_names
    sentences = [
        f"{counts.sum()} trials ({shares}) from {len(trials)} file{'s' * (len(trials) > 1)}: "
        f"{len(used)} channel{'s' * (len(used) > 1)} at {layout.header.sfreq:g} Hz, "
        f"{layout.tmin:.3g} to {layout.tmax:.3g} s."
    ]
    if trials.left_out:
        sentences.append(f"Left out: {list_reasons(trials.left_out)}.")
    unused: dict[str, None] = {}
    for names in dict.fromkeys(tuple(epochs.ch_names) for epochs in trials.epochs):
        unused |= dict.fromkeys(np.delete(names, (at := locate(used, names))[at >= 0]).tolist())
    if unused:
        sentences.append(
            f"Channels left out as bad, flat or not EEG: {list_names(list(unused), 40)}. "
            "--channels chooses others."
        )
    return " ".join(sentences)
