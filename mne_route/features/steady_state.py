"""The response at each flicker frequency and its harmonics, against the trial's own background."""

import warnings
from typing import Any

import numpy as np
import torch
from scipy.ndimage import median_filter
from torch import Tensor, nn

from .averaging import ignore_common
from .base import MINOR_SHARE, Setting
from .flicker import search_flicker
from .responses import Responses, measure_spectrum
from .spectrum import BandSpectrum

_N_HARMONICS, _N_SOURCES = 3, 4
_MOST_FREQS, _MOST_TRIALS = 128, 256
_SOURCE_STEPS = 4
# A trial's odds of following a frequency grow by this many nats with each unit of power there.
_NATS_A_POWER = 0.3


class FlickerResponses(Responses):
    """Amplitude in the responding sources and over the whole cap, and the first source's phase.

    Rows are harmonics, and columns are frequencies.

    Parameters
    ----------
    spectrum : BandSpectrum
    n_channels : int
    freqs : list of float
        In Hz.
    columns : list of int | None, length n_classes
        Each class's place in ``freqs``.
    clear : list of bool, length n_classes
        Whether that frequency is more than a guess.

    Attributes
    ----------
    class_freqs : list of float, length n_classes
        In Hz; NaN where none is clear.
    sources : Tensor, shape (n_sources, n_channels)
        Filters on the whitened cap, strongest first.
    """

    waves: Tensor
    inside: Tensor
    sources: Tensor

    def __init__(
        self,
        spectrum: BandSpectrum,
        n_channels: int,
        freqs: list[float],
        columns: list[int | None],
        clear: list[bool],
    ) -> None:
        super().__init__(spectrum, n_channels, (4, _N_HARMONICS, len(freqs)))
        self.names = ["flicker", "flicker-cap", "flicker-cosine", "flicker-sine"]
        self.shares = [1.0, 0.25, MINOR_SHARE, MINOR_SHARE]
        self.freqs, self.columns, self.clear = freqs, columns, clear
        sure = [c if is_clear else None for c, is_clear in zip(columns, clear, strict=True)]
        self.class_freqs = [np.nan if column is None else freqs[column] for column in sure]
        self.bins_a_hertz = spectrum.seconds
        harmonics = np.outer(np.arange(1, _N_HARMONICS + 1), freqs)
        inside = abs(harmonics[..., None] - spectrum.freqs.numpy()).min(-1) < 1 / spectrum.seconds
        cycles = harmonics[..., None] * np.linspace(0, spectrum.seconds, spectrum.n_times, False)
        waves = np.stack([np.cos(2 * np.pi * cycles), np.sin(2 * np.pi * cycles)])
        waves = np.fft.rfft(waves * inside[..., None])[..., spectrum.bins]
        flat = torch.view_as_real(torch.tensor(waves)).flatten(-2).flatten(0, 2).float()
        self.register_buffer("waves", nn.functional.normalize(flat), persistent=False)
        self.register_buffer("inside", torch.tensor(inside).float(), persistent=False)
        self.register_buffer("sources", torch.eye(n_channels)[:_N_SOURCES])

    @classmethod
    def plan(cls, setting: Setting) -> dict[str, Any]:
        """Find each class's frequency. A saved model's keep their places."""
        trials, old = setting.trials, setting.inherited.get("flicker")
        sfreq, resolution = trials.header.sfreq, 1 / setting.seconds
        found, clear = search_flicker(trials.data, setting.labels, sfreq, setting.band, trials.mask)
        if old is not None and any(old["clear"]):
            return _extend(old, found, clear, resolution)
        if clear.any():
            columns = list(range(len(found)))
            return {"freqs": found.tolist(), "columns": columns, "clear": clear.tolist()}
        # Peaks that the labels picked out of noise would fool the held-out trials too.
        warnings.warn(
            f"No class shows clear flicker between {setting.band[0]:g} and {setting.band[1]:g} Hz, "
            "so that whole band is read. Longer trials, or more of them, would help.",
            RuntimeWarning,
            stacklevel=2,
        )
        count = min(_MOST_FREQS, int(np.ptp(setting.band) / resolution) + 1)
        freqs = np.linspace(*setting.band, count).tolist()
        return {"freqs": freqs, "columns": [None] * len(found), "clear": clear.tolist()}

    def fit(self, spectra: Tensor, mask: Tensor, labels: Tensor) -> None:
        """Find the background and the responding sources."""
        rows = torch.linspace(0, len(mask) - 1, min(len(mask), _MOST_TRIALS)).long()
        spectra, mask = spectra[rows], mask[rows]
        power = measure_spectrum(spectra, mask)
        size = 2 * max(2, round(2 * self.bins_a_hertz)) + 1
        smooth = torch.tensor(median_filter(power.numpy(), size, mode="nearest"))
        # A peak that every trial holds, such as hum, is background too.
        self.gain.copy_(torch.maximum(smooth, power / 3).rsqrt())
        signals = self.summarise(spectra)
        self.recentre(signals, mask, torch.full((len(mask),), 1 / len(mask)), 0.0)
        white = self.whitener(mask) @ signals
        level = white.square().mean(-1).sum(1) / mask.sum(1)
        peaks = self._read_peaks(white * level.clamp_min(1e-12).rsqrt()[:, None, None])
        self.sources.copy_(_find_sources(peaks, self.inside, self._mark_own()[labels[rows]]))

    def summarise(self, spectrum: Tensor) -> Tensor:
        """Give the flattened spectrum as real numbers, shape (batch, n_channels, 2 * n_freqs)."""
        return torch.view_as_real(spectrum * self.gain).flatten(-2)

    def forward(self, statistic: Tensor, mask: Tensor | None) -> Tensor:
        """Map statistics and a ``(batch, n_channels)`` mask to ``(batch, *shape)`` features."""
        white = ignore_common(self.whitener(mask), statistic, mask) @ statistic
        amplitudes: list[Tensor] = []
        for signals in (white, self.sources @ white):
            # Dividing by the trial's own power gives noise one size under every mask.
            scale = (signals.square().mean(-1).sum(1) + 1e-12).rsqrt()
            peaks = self._read_peaks(signals * scale[:, None, None])
            amplitudes.insert(0, (peaks.square().sum(1).mean(1, keepdim=True) + 1e-6).sqrt())
        return torch.cat([*amplitudes, peaks[:, 0]], 1) - self.centre

    def sharpen(self, weights: Tensor) -> Tensor:
        """Tie ``(..., n_classes, *shape)`` weights so that each class reads its own frequency.

        At a frequency, all the other flickering classes get one weight, and so do those
        that have none.
        """
        if not any(self.clear):
            return weights
        role = torch.where(self._mark_own(), 2, torch.tensor(self.clear).long()[:, None])
        alike = (role[:, None] == role).float()
        return torch.einsum("klf,...lphf->...kphf", alike / alike.sum(1, keepdim=True), weights)

    def restrict(self, weights: Tensor, index: Tensor) -> Tensor:
        """Keep the weights on amplitudes, which hold on any cap. Phase does not carry over."""
        carried = torch.tensor([1.0, 1.0, 0.0, 0.0]) * any(self.clear)
        return weights * carried[:, None, None]

    def find_sources(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """See :meth:`Feature.find_sources`."""
        return self.sources @ self.background.root[0], self.sources.norm(dim=1) * weights.norm()

    def _mark_own(self) -> Tensor:
        """Mark each class's frequency, shape (n_classes, n_flickers)."""
        return torch.tensor([[c == i for i in range(len(self.freqs))] for c in self.columns])

    def _read_peaks(self, signals: Tensor) -> Tensor:
        """Give cosine and sine, shape (batch, n_signals, 2, n_harmonics, n_flickers)."""
        return nn.functional.linear(signals, self.waves).unflatten(-1, (2, *self.shape[1:]))


def _find_sources(peaks: Tensor, inside: Tensor, own: Tensor) -> Tensor:
    """Guess each trial's frequency and the sources that hold it, in turn; give their filters.

    Only the first step knows each trial's ``own`` frequency, shape (n_epochs, n_flickers). Filters
    that ended on the labels would fit their noise, and flatter the held-out trials.
    """
    samples = peaks.permute(0, 4, 2, 3, 1).flatten(2, 3)
    sources, n_channels = torch.eye(peaks.shape[1]), peaks.shape[1]
    n_samples = 2 * inside.sum(0)
    # A burst in one trial must not make a source.
    damping = 1 / (1 + samples.square().sum((-2, -1)) / (n_channels * n_samples.clamp_min(1)))
    for step in range(_SOURCE_STEPS):
        power = (samples @ sources.T).square().sum((-2, -1)) - sources.square().sum() * n_samples
        chances = own if step == 0 and own.any() else (_NATS_A_POWER * power).softmax(1)
        weights = damping * chances
        chosen = (samples * weights.sqrt()[..., None, None]).flatten(0, 2)
        values, vectors = torch.linalg.eigh(chosen.T @ chosen)
        excess = (values - 0.999 * values.median()).clamp_min(1e-30)
        sources = (vectors * (excess / excess[-1]).sqrt()).T.flip(0)[:_N_SOURCES]
    return sources


def _extend(
    old: dict[str, Any], found: np.ndarray, clear: np.ndarray, resolution: float
) -> dict[str, Any]:
    """Match classes to a saved model's frequencies, and add clear ones that it lacks."""
    freqs, columns = list(old["freqs"]), []
    for freq, is_clear in zip(found.tolist(), clear, strict=True):
        # Either search may have taken the second harmonic for the first.
        errors = abs(np.outer([1, 2, 0.5], freqs) - freq)
        near = [int(row.argmin()) for row in errors if row.min() < resolution / 2]
        if is_clear and not near:
            near.append(len(freqs))
            freqs.append(freq)
        columns.append(near[0] if near else None)
    return {"freqs": freqs, "columns": columns, "clear": [c is not None for c in columns]}
