"""Clean a file into another, without holding the recording in memory."""

import warnings
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import mne
import numpy as np

from ..denoising import BandRouteDenoiser, RemovalTally
from ..gate import pick_eeg
from . import edf
from .bids import find_subject
from .lazy import DerivedRaw
from .losses import EDF, FormatWarning
from .montage import place_channels
from .reading import Recording, read_recording
from .writing import check_target, list_sources, staged_recording, warn_of_losses, write_as


@dataclass(frozen=True)
class Removal:
    """What :func:`denoise_file` took out.

    Attributes
    ----------
    share : float
        Of the cleaned channels' power at 1-45 Hz, from 0 to 1.
    channel_shares : dict
        The same for each cleaned channel, largest first.
    annotations : mne.Annotations
        The ocular and muscular spans, from the first sample.
    untouched : list of str
        The channels that were not cleaned.
    """

    share: float
    channel_shares: dict[str, float]
    annotations: mne.Annotations
    untouched: list[str]


def denoise_file(
    source: str | PathLike[str],
    target: str | PathLike[str],
    denoiser: BandRouteDenoiser | None = None,
    *,
    montage: Any = None,
    encoding: str = "utf-8",
    overwrite: bool = False,
) -> Removal:
    """Clean a file's good EEG channels, and keep everything else.

    From EDF to EDF, and from BDF to BDF, only the cleaned samples change. Otherwise the file is
    written as by :func:`write_recording`.

    Parameters
    ----------
    source, target : path-like
    denoiser : BandRouteDenoiser | None
        None takes the default one.
    montage, encoding
        See :func:`read_recording`. The montage guides the cleaning, and is not written.
    overwrite : bool
        Whether to replace files that exist. The source never is.

    Returns
    -------
    removal : Removal
    """
    source, target = Path(source), Path(target)
    denoiser = BandRouteDenoiser() if denoiser is None else denoiser
    recording = read_recording(source, encoding=encoding)
    inputs = [source, *list_sources(recording)]
    ending = check_target(recording, target, overwrite, inputs)
    placed = recording
    if montage is not None:
        place_channels(placed := recording.copy(), montage, source)
    jobs = [(recording, placed, denoiser)]
    if ending in EDF and source.suffix.lower() in EDF and np.ptp(edf.find_rates(recording)):
        jobs = _split_by_rate(recording, placed, denoiser, encoding)
    is_copied = ending in EDF and ending == source.suffix.lower()
    if not is_copied:
        warn_of_losses(recording, ending)
    elif find_subject(source):
        warnings.warn("What only the BIDS sidecars say is not copied.", FormatWarning, stacklevel=2)
    with ExitStack() as stack:
        parts, tallies, changes = [], [], dict[str, bool]()
        for part, seen, cleaner in jobs:
            if cleaner is not None:
                tallies.append(tally := RemovalTally(part.ch_names, part.info["sfreq"]))
                if isinstance(part, mne.BaseEpochs):
                    changes |= _clean_epochs(part, seen, cleaner, tally)
                else:
                    spool = stack.enter_context(TemporaryFile(dir=target.parent))
                    part, own = _clean_raw(part, seen, cleaner, tally, spool)
                    changes |= own
            parts.append(part)
        with staged_recording(target, overwrite, inputs) as file:
            if is_copied:
                from .edf_writing import patch_edf

                patch_edf(parts, recording, list(filter(changes.get, changes)), file)
            else:
                write_as(ending, recording, parts, file)
    return _sum_up(tallies, [name for name in recording.ch_names if name not in changes])


def _split_by_rate(
    raw: mne.io.BaseRaw, placed: mne.io.BaseRaw, denoiser: BandRouteDenoiser, encoding: str
) -> list[tuple[Recording, Recording, Any]]:
    """Give, for each rate, the channels as stored and as placed, and their denoiser if any."""
    picks = pick_eeg(placed, denoiser.picks)
    jobs = []
    for part in edf.split_by_rate(raw, encoding):
        rows = np.array([raw.ch_names.index(name) for name in part.ch_names])
        seen, own = part.copy(), np.flatnonzero(np.isin(rows, picks)).tolist()
        seen.info = mne.Info(mne.pick_info(placed.info, rows) | {"sfreq": part.info["sfreq"]})
        jobs.append((part, seen, copy(denoiser).set_params(picks=own) if own else None))
    return jobs


def _clean_raw(
    raw: mne.io.BaseRaw,
    seen: mne.io.BaseRaw,
    denoiser: BandRouteDenoiser,
    tally: RemovalTally,
    spool: IO[bytes],
) -> tuple[DerivedRaw, dict[str, bool]]:
    """Give the cleaned recording, and whether each cleaned channel has changed.

    What is removed waits in ``spool``.
    """
    picks, is_changed = np.empty(0, int), np.zeros(len(raw.ch_names), bool)
    for picks, span, removed in denoiser.iter_removed(seen):
        if len(picks):
            tally.add(picks, span.start, raw.get_data(picks, span.start, span.stop), removed)
            spool.write(removed.T.astype(np.float32).tobytes())
            is_changed[picks] |= removed.any(1)

    def read(start: int, stop: int) -> np.ndarray:
        data, width = raw.get_data(start=start, stop=stop), 4 * len(picks)
        spool.seek(start * width)
        removed = np.frombuffer(spool.read((stop - start) * width), np.float32)
        data[picks] -= removed.reshape(stop - start, len(picks)).T
        return data

    return DerivedRaw(raw, read), {raw.ch_names[pick]: is_changed[pick] for pick in picks}


def _clean_epochs(
    epochs: mne.BaseEpochs, seen: mne.BaseEpochs, denoiser: BandRouteDenoiser, tally: RemovalTally
) -> dict[str, bool]:
    """Clean trials in place; tell whether each cleaned channel has changed."""
    removed, data = denoiser.get_removed(seen).get_data(copy=False), epochs.get_data(copy=False)
    picks = pick_eeg(seen, denoiser.picks, warn=False)
    picks = picks[~np.isin(seen.ch_names, seen.info["bads"])[picks]]
    for before, taken in zip(data, removed, strict=True):
        tally.add(picks, 0, before[None, picks], taken[None, picks])
    data -= removed
    return {epochs.ch_names[pick]: removed[:, pick].any() for pick in picks}


def _sum_up(tallies: list[RemovalTally], untouched: list[str]) -> Removal:
    """Join the tallies of several rates. That with the most channels stands for the whole."""
    shares = {name: share for tally in tallies for name, share in tally.channel_shares.items()}
    most = max(tallies, key=lambda tally: len(tally.channel_shares))
    ranked = dict(sorted(shares.items(), key=lambda item: -item[1]))
    return Removal(most.share, ranked, most.annotations, untouched)
