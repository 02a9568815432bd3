"""Walk through Raw or Epochs in parts that the network can take."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import mne
import numpy as np

from ..gate import Header, pick_eeg
from ..gate.positions import find_directions
from ..gate.splices import find_stretches
from ..nn.bandroute import BANDS, Cleaner
from ..nn.bandroute.frames import Frames
from .running import (
    Cleaning,
    batches_of_trials,
    check_length,
    clean_in_order,
    gate_samples,
    min_samples,
)


def describe_cap(header: Header) -> dict[str, Any]:
    """Give a network's ``sites`` and ``projectors`` for these channels."""
    patterns = [np.array(vector) for vector in header.projectors if any(vector)]
    vectors = [(vector / np.sqrt(np.square(vector).mean())).tolist() for vector in patterns]
    sites = find_directions(header.ch_names, header.positions)
    return {"sites": sites.round(3).tolist(), "projectors": vectors or None}


class Recording:
    """The EEG channels of Raw or Epochs. Raw counts as one epoch.

    Parameters
    ----------
    inst : Raw | Epochs
    picks : str | slice | list | None
    copy : bool
        Whether to work on a loaded copy, which may be written to. Epochs need one.

    Attributes
    ----------
    inst : Raw | Epochs
    picks : ndarray of int, shape (n_channels,)
        The channels to clean, bad ones included.
    good : ndarray of bool, shape (n_channels,)
    cap : dict
        See :func:`describe_cap`.
    """

    def __init__(self, inst: Any, picks: Any, copy: bool = False) -> None:
        if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
            raise TypeError(
                f"Expected Raw or Epochs, got {type(inst).__name__}. For arrays, use fit_transform."
            )
        self.sfreq, self.is_raw = inst.info["sfreq"], isinstance(inst, mne.io.BaseRaw)
        self.n_times = int(inst.n_times) if self.is_raw else len(inst.times)
        check_length(self.n_times, self.sfreq)
        with mne.use_log_level("error"):
            self.inst = inst = inst.copy().load_data() if copy else inst
            # A view of loaded Epochs' own samples; Raw offers none.
            self._samples = inst.get_data(stop=1) if self.is_raw else inst.get_data(copy=False)
        if np.iscomplexobj(self._samples):
            raise ValueError("Complex data not supported: denoise before apply_hilbert.")
        self.n_epochs = 1 if self.is_raw else len(inst)
        self.picks = pick_eeg(inst, picks)
        self.good = np.array([inst.ch_names[pick] not in inst.info["bads"] for pick in self.picks])
        self.cap = describe_cap(Header.from_info(inst.info).pick(self.picks))
        self._stretches = find_stretches(inst) if self.is_raw else [slice(0, self.n_times)]

    def read(self, trials: slice, span: slice, offset: int = 0) -> np.ndarray:
        """Give the picked channels, ``(n_epochs, n_channels, n_span)``, ``offset`` samples on."""
        start, stop = offset + span.start, offset + span.stop
        if self.is_raw:
            return self.inst.get_data(self.picks, start, stop, verbose="error")[None]
        return self._samples[trials, self.picks, start:stop]

    def write(self, trials: slice, span: slice, samples: np.ndarray) -> None:
        """Replace what :meth:`read` gives."""
        if self.is_raw:
            self.inst[self.picks, span] = samples[0]
        else:
            self._samples[trials, self.picks, span] = samples

    def clear_others(self) -> None:
        """Set the channels that are not picked to zero."""
        for row in np.setdiff1d(range(len(self.inst.ch_names)), self.picks).tolist():
            if self.is_raw:
                self.inst[row, :] = 0
            else:
                self._samples[:, row] = 0

    def gate_times(self) -> np.ndarray:
        """Give the times of the gates that :meth:`clean` yields, as in ``inst.times``."""
        frames = Frames(self.sfreq)
        samples = [
            run.start + gate_samples(frames, run.stop - run.start)
            for run in self._stretches
            if run.stop - run.start >= min_samples(self.sfreq)
        ]
        return np.concatenate([[], *samples]) / self.sfreq + (0 if self.is_raw else self.inst.tmin)

    def clean(self, network: Cleaner, verbose: Any) -> Iterator[tuple[slice, Cleaning]]:
        """Yield ``(trials, cleaning)``, in order of time within each batch of trials."""
        with mne.use_log_level(verbose):
            bar = mne.utils.ProgressBar(self.n_epochs * self.n_times, mesg="Denoising", delay=2.0)
        for trials in batches_of_trials((self.n_epochs, len(self.picks), self.n_times), self.sfreq):
            allowed = np.tile(self.good, (len(range(self.n_epochs)[trials]), 1))
            for run in self._stretches:
                n_times, read = run.stop - run.start, partial(self.read, trials, offset=run.start)
                if n_times < min_samples(self.sfreq):
                    nothing = np.zeros((*allowed.shape, n_times), np.float32)
                    yield trials, Cleaning(run, nothing, np.zeros((*allowed.shape, len(BANDS), 0)))
                    continue
                for part in clean_in_order(network, read, n_times, allowed):
                    span = slice(run.start + part.span.start, run.start + part.span.stop)
                    yield trials, part._replace(span=span)
                    bar.update_with_increment_value(part.removed[:, 0].size)
