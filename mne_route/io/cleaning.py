"""Clean a file into another."""

import warnings
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..denoising import BandRouteDenoiser
from ..gate import pick_eeg
from . import edf
from .bids import find_subject
from .lazy import DerivedRaw
from .losses import EDF, FormatWarning
from .montage import place_channels
from .reading import Recording, read_recording
from .writing import check_target, list_sources, staged_recording, warn_of_losses, write_as


def denoise_file(
    source: str | PathLike[str],
    target: str | PathLike[str],
    denoiser: BandRouteDenoiser | None = None,
    *,
    montage: Any = None,
    encoding: str = "utf-8",
    overwrite: bool = False,
) -> None:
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
    parts = [_clean(part, seen, cleaner) if cleaner else part for part, seen, cleaner in jobs]
    with staged_recording(target, overwrite, inputs) as file:
        if is_copied:
            from .edf_writing import patch_edf

            picks = pick_eeg(placed, denoiser.picks, warn=False)
            patch_edf(parts, recording, [recording.ch_names[pick] for pick in picks], file)
        else:
            write_as(ending, recording, parts, file)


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


def _clean(
    recording: Recording,
    seen: Recording,
    denoiser: BandRouteDenoiser,
) -> Recording:
    """Give the cleaned recording."""
    removed = denoiser.get_removed(seen).get_data()
    if isinstance(recording, mne.BaseEpochs):
        recording.get_data(copy=False)[:] -= removed
        return recording
    return DerivedRaw(
        recording,
        lambda start, stop: recording.get_data(None, start, stop) - removed[:, start:stop],
    )
