"""The part of an ``mne.Info`` that the estimators need."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import mne
import numpy as np


@dataclass(frozen=True)
class Header:
    """Channels, rate and band: small, hashable, and free of personal details.

    Attributes
    ----------
    ch_names, ch_types : tuple of str, length n_channels
    positions : tuple of tuple, shape (n_channels, 3)
        In metres; zeros where unknown.
    sfreq, highpass, lowpass : float
        In Hz.
    rereferenced : bool | None
        Whether MNE has changed the reference; None where there was no Info to say.
    projectors : tuple of tuple, shape (n_vectors, n_channels)
        The spatial patterns that MNE has projected out.
    """

    ch_names: tuple[str, ...]
    ch_types: tuple[str, ...]
    positions: tuple[tuple[float, ...], ...]
    sfreq: float
    highpass: float
    lowpass: float
    rereferenced: bool | None
    projectors: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def from_info(cls, info: mne.Info) -> Header:
        """Read an Info."""
        positions = np.nan_to_num([channel["loc"][:3] for channel in info["chs"]])
        applied = [projection for projection in info["projs"] if projection["active"]]
        is_averaged = any("average" in projection["desc"].lower() for projection in applied)
        patterns = [
            dict(zip(projection["data"]["col_names"], row, strict=True))
            for projection in applied
            for row in projection["data"]["data"].tolist()
        ]
        return cls(
            tuple(map(str, info["ch_names"])),
            tuple(info.get_channel_types()),
            tuple(map(tuple, positions.tolist())),
            float(info["sfreq"]),
            float(info["highpass"] or 0),
            float(info["lowpass"] or info["sfreq"] / 2),
            bool(info["custom_ref_applied"]) or is_averaged,
            tuple(
                tuple(pattern.get(name, 0.0) for name in info["ch_names"]) for pattern in patterns
            ),
        )

    @classmethod
    def from_rate(cls, n_channels: int, sfreq: float) -> Header:
        """Describe nameless EEG channels, numbered as ``mne.create_info`` numbers them."""
        names, nowhere = tuple(map(str, range(n_channels))), ((0.0, 0.0, 0.0),) * n_channels
        return cls(names, ("eeg",) * n_channels, nowhere, float(sfreq), 0.0, sfreq / 2, None)

    def to_info(self) -> mne.Info:
        """Build an Info."""
        info = mne.create_info(list(self.ch_names), self.sfreq, list(self.ch_types))
        for channel, position in zip(info["chs"], self.positions, strict=True):
            if any(position):
                channel["loc"][:3] = position
        locked = {"highpass": self.highpass, "lowpass": self.lowpass}
        return mne.Info(info | locked | {"custom_ref_applied": int(bool(self.rereferenced))})

    def pick(self, indices: Sequence[int] | np.ndarray) -> Header:
        """Keep the given channels."""
        return replace(
            self,
            ch_names=tuple(self.ch_names[i] for i in indices),
            ch_types=tuple(self.ch_types[i] for i in indices),
            positions=tuple(self.positions[i] for i in indices),
            projectors=tuple(tuple(vector[i] for i in indices) for vector in self.projectors),
        )

    def extend(self, other: Header) -> Header:
        """Append another header's channels."""
        return replace(
            self,
            ch_names=self.ch_names + other.ch_names,
            ch_types=self.ch_types + other.ch_types,
            positions=self.positions + other.positions,
            projectors=tuple(vector + (0.0,) * len(other.ch_names) for vector in self.projectors),
        )

    def narrow(self, highpass: float | None, lowpass: float | None) -> Header:
        """Record a further filter."""
        highpass, lowpass = max(self.highpass, highpass or 0), min(self.lowpass, lowpass or np.inf)
        if (highpass, lowpass) == (self.highpass, self.lowpass):
            return self
        return replace(self, highpass=float(highpass), lowpass=float(lowpass))
