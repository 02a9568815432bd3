"""Keep count of what the denoiser removes: how much, from which channels, and when."""

from collections.abc import Sequence

import mne
import numpy as np
import torch
from numpy.typing import ArrayLike

from ..nn.bandroute import ARTIFACTS
from ..nn.bandroute.frames import BAND_OF_GROUP, N_BANDS, N_SLOW_BANDS, Frames
from .running import min_samples

_JOINED_SECONDS = 0.2


class RemovalTally:
    """Add up, part by part, what was removed between 1 and 45 Hz: clear of drift and mains hum.

    Parameters
    ----------
    ch_names : sequence of str
        All of the recording's channels.
    sfreq : float
        In Hz.
    """

    def __init__(self, ch_names: Sequence[str], sfreq: float) -> None:
        self.ch_names, self.sfreq = list(ch_names), sfreq
        self._frames = Frames(sfreq)
        counted = (BAND_OF_GROUP < N_BANDS - 1) & (np.arange(len(BAND_OF_GROUP)) > 0)
        kinds = np.eye(2, dtype=np.float32)[(BAND_OF_GROUP >= N_SLOW_BANDS).astype(int)]
        self._to_kinds = self._frames.group_to_coefs.T @ torch.from_numpy(kinds * counted[:, None])
        self._recorded, self._removed = np.zeros((2, len(self.ch_names)))
        self._spans: dict[str, list[list[float]]] = {kind: [] for kind in ARTIFACTS}

    def add(self, picks: ArrayLike, start: int, before: np.ndarray, removed: np.ndarray) -> None:
        """Count one part. A recording's parts must come in order.

        Parameters
        ----------
        picks : array-like of int, shape (n_picks,)
        start : int
            The part's first sample.
        before, removed : ndarray, shape ([n_epochs,] n_picks, n_times)
            With a leading axis, they count towards the shares but not the annotations.
        """
        n_times = before.shape[-1]
        if n_times < min_samples(self.sfreq) or not before.size:
            return
        both = np.stack([before, removed]).reshape(2, -1, *before.shape[-2:]).astype(float)
        both[:, ~np.isfinite(both).all((0, -1))] = 0
        ramp = np.linspace(-1, 1, n_times)
        both -= both.mean(-1, keepdims=True) + (both @ ramp / (ramp @ ramp))[..., None] * ramp
        unit = abs(both).max() or 1.0
        held, taken = (self._frames.split(torch.from_numpy(x / unit).float()) for x in both)
        recorded, gone, kept = (
            (x * x @ self._to_kinds).numpy() for x in (held, taken, held - taken)
        )
        self._recorded[np.asarray(picks)] += recorded.sum((0, 1, 3), float) * unit**2
        self._removed[np.asarray(picks)] += gone.sum((0, 1, 3), float) * unit**2
        if before.ndim == 2:
            is_marked = (gone[0] > np.median(kept[0], axis=0)).any(1)
            ends = self._frames.centres(n_times)[:, None] + np.array([-0.5, 0.5]) * self._frames.hop
            times = (start + (ends + 0.5).clip(0, n_times)) / self.sfreq
            for spans, marks in zip(self._spans.values(), is_marked.T, strict=True):
                for onset, end in times[marks & (times[:, 1] > times[:, 0])]:
                    if spans and onset - spans[-1][1] < _JOINED_SECONDS:
                        spans[-1][1] = end
                    else:
                        spans.append([onset, end])

    @property
    def share(self) -> float:
        """The power removed over the power recorded, from 0 to 1."""
        return float(min(1, self._removed.sum() / (self._recorded.sum() or 1)))

    @property
    def channel_shares(self) -> dict[str, float]:
        """The same for each cleaned channel, largest first."""
        counted = zip(self.ch_names, self._removed, self._recorded, strict=True)
        shares = {name: float(min(1, gone / held)) for name, gone, held in counted if held}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    @property
    def annotations(self) -> mne.Annotations:
        """The ``"ocular"`` and ``"muscular"`` spans, in seconds from the first sample."""
        kinds = [kind for kind, spans in self._spans.items() for _ in spans]
        onsets, ends = np.reshape([s for spans in self._spans.values() for s in spans], (-1, 2)).T
        return mne.Annotations(onsets, ends - onsets, kinds)
