"""Walk through Raw or Epochs in parts that the network can take."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import mne
import numpy as np

from ..gate import pick_channels
from ..nn.bandroute import BandRouteNet
from .running import (
    Cleaning,
    batches_of_trials,
    check_length,
    clean_in_order,
    gate_samples,
    min_samples,
)

# MNE and EEGLAB mark with these where recordings were joined or acquisition paused.
_BREAKS = ("edge", "boundary", "bad_acq_skip")


class LoadedCopy:
    """A copy of Raw or Epochs, whose samples may be rewritten.

    Attributes
    ----------
    inst : Raw | Epochs
    data : ndarray, shape (n_epochs, n_all_channels, n_times)
        The copy's own samples. Raw counts as one epoch.
    picks : ndarray of int, shape (n_channels,)
        The channels to clean, bad ones included.
    """

    def __init__(self, inst: Any, picks: Any) -> None:
        if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
            raise TypeError(
                f"Expected Raw or Epochs, got {type(inst).__name__}. For arrays, use fit_transform."
            )
        self.sfreq = inst.info["sfreq"]
        self.is_raw = isinstance(inst, mne.io.BaseRaw)
        self.picks = pick_channels(inst.ch_names, inst.get_channel_types(), picks)
        self.good = np.array([inst.ch_names[pick] not in inst.info["bads"] for pick in self.picks])
        check_length(len(inst.times), self.sfreq)
        with mne.use_log_level("error"):
            self.inst = inst.copy().load_data()
        # MNE has no public view of a Raw's samples, and its public writers copy them all.
        self.data = self.inst._data[None] if self.is_raw else self.inst._data
        if np.iscomplexobj(self.data):
            raise ValueError("Complex data not supported: denoise before apply_hilbert.")

    def stretches(self) -> list[slice]:
        """List the unbroken runs of samples that are long enough to clean."""
        cuts = {0, self.data.shape[-1]}
        for note in self.inst.annotations if self.is_raw else []:
            label = note["description"].lower()
            if label.startswith(_BREAKS):
                # An EEGLAB boundary's duration is that of the samples cut out.
                length = note["duration"] if label.startswith("bad") else 0
                times = note["onset"] - self.inst.first_time + np.array([0, length])
                cuts.update(np.round(times * self.sfreq).astype(int).clip(0, max(cuts)).tolist())
        runs = pairwise(sorted(cuts))
        return [
            slice(start, stop) for start, stop in runs if stop - start >= min_samples(self.sfreq)
        ]

    def gate_times(self, network: BandRouteNet) -> np.ndarray:
        """Give the times of the gates that :meth:`clean` yields, as in ``inst.times``."""
        samples = [
            run.start + gate_samples(network, run.stop - run.start) for run in self.stretches()
        ]
        return self.inst.times[0] + np.concatenate([[], *samples]) / self.sfreq

    def clean(self, network: BandRouteNet, verbose: Any) -> Iterator[tuple[slice, Cleaning]]:
        """Yield ``(trials, cleaning)``, in order of time within each batch of trials."""
        n_epochs, _, n_times = self.data.shape
        with mne.use_log_level(verbose):
            bar = mne.utils.ProgressBar(n_epochs * n_times, mesg="Denoising", delay=2.0)
        stretches = self.stretches()
        for trials in batches_of_trials((n_epochs, len(self.picks), n_times), self.sfreq):
            for run in stretches:
                for part in clean_in_order(
                    network, self.data[trials, :, run], self.good, self.picks
                ):
                    span = slice(run.start + part.span.start, run.start + part.span.stop)
                    yield trials, part._replace(span=span)
                    bar.update_with_increment_value(part.removed[:, 0].size)
