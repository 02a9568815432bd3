"""Show what the denoiser removed, and when."""

from collections.abc import Sequence
from typing import Any

import mne
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..denoising import BANDS
from ..gate import pick_eeg
from ..spectra import power_spectrum
from .figures import COLOURS, as_text, finish, get_axes

type Recording = mne.io.BaseRaw | mne.BaseEpochs
_BEFORE, _AFTER = COLOURS[4], COLOURS[0]
_MOST_TRACES = 8


def plot_denoised_traces(
    before: Recording,
    after: Recording,
    *,
    picks: Sequence[str] | None = None,
    epoch: int = 0,
    start: float = 0.0,
    duration: float = 10.0,
    axes: Axes | None = None,
    show: bool = True,
) -> Figure:
    """Draw traces before and after cleaning, one over the other.

    Parameters
    ----------
    before, after : Raw | Epochs
        The same recording, cleaned by any means.
    picks : list of str | None
        None takes the eight EEG channels that changed most.
    epoch : int
        The trial to draw, for Epochs.
    start, duration : float
        The stretch to draw, in seconds, for Raw.
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    names = _shared_channels(before, after, picks)
    old, new = (_cut(inst, epoch, start, duration) for inst in (before, after))
    times = old.times + (start if isinstance(before, mne.io.BaseRaw) else 0)
    dirty, clean = (1e6 * inst.get_data(names).reshape(len(names), -1) for inst in (old, new))
    order = np.argsort(-np.nan_to_num(np.std(dirty - clean, axis=1)), kind="stable")
    shown = np.sort(order[:_MOST_TRACES] if picks is None else order)
    offset = np.median(clean[shown], axis=1, keepdims=True)
    dirty, clean = dirty[shown] - offset, clean[shown] - offset
    gap = float(f"{np.nanmedian(np.ptp(dirty, axis=1)) or 1:.1g}")
    rows = -gap * np.arange(len(shown))
    (ax,) = get_axes(axes, size=(8.0, 1.6 + 0.45 * len(shown)))
    for data, colour, label in ((dirty, _BEFORE, "Before"), (clean, _AFTER, "After")):
        ax.plot(times, data.T + rows, color=colour, linewidth=0.7)[0].set_label(label)
    ax.set_yticks(rows, [as_text(names[index]) for index in shown])
    ax.set(xlabel="Time (s)", ylabel=f"Channel ({gap:g} µV between rows)", xlim=times[[0, -1]])
    ax.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
    return finish(ax, show)


def plot_denoised_spectra(
    before: Recording,
    after: Recording,
    *,
    picks: Sequence[str] | None = None,
    fmax: float = 100.0,
    axes: Axes | None = None,
    show: bool = True,
) -> Figure:
    """Plot the mean power spectrum before and after cleaning.

    Parameters
    ----------
    before, after : Raw | Epochs
        The same recording, cleaned by any means.
    picks : list of str | None
        None takes the good EEG channels.
    fmax : float
        The highest frequency to draw, in Hz.
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    names = _shared_channels(before, after, picks)
    (ax,) = get_axes(axes)
    for inst, colour, label, width in (
        (before, _BEFORE, "Before", 3),
        (after, _AFTER, "After", 1.2),
    ):
        data, spectra = inst.copy().get_data(names, verbose="error"), []
        for channel in np.moveaxis(data, -2, 0):
            freqs, density = power_spectrum(np.atleast_2d(channel), inst.info["sfreq"])
            spectra.append(density)
        drawn = (freqs > 0) & (freqs <= min(fmax, inst.info["lowpass"])) & (freqs < freqs[-1])
        level = 10 * np.log10(1e12 * np.nanmean(spectra, axis=(0, 1))[drawn])
        ax.plot(freqs[drawn], level, color=colour, linewidth=width, label=label)
    ax.set(xlabel="Frequency (Hz)", ylabel="Power (dB re 1 µV²/Hz)", xlim=(0, freqs[drawn][-1]))
    ax.legend(frameon=False)
    return finish(ax, show)


def plot_gates(
    denoiser: Any,
    inst: Recording,
    *,
    picks: Sequence[str] | None = None,
    epoch: int = 0,
    start: float = 0.0,
    duration: float = 10.0,
    axes: Axes | None = None,
    show: bool = True,
) -> Figure:
    """Draw how far the denoiser's gate is open, in each band at each moment.

    Parameters
    ----------
    denoiser : BandRouteDenoiser
    inst : Raw | Epochs
    picks : list of str | None
        The channels to average over. None takes the good EEG channels.
    epoch : int
        The trial to draw, for Epochs.
    start, duration : float
        The stretch to draw, in seconds, for Raw.
    axes : matplotlib.axes.Axes | None
    show : bool

    Returns
    -------
    figure : matplotlib.figure.Figure
    """
    names = _shared_channels(inst, inst, picks)
    piece = _cut(inst, epoch, start, duration)
    gates, times = denoiser.get_gates(piece)
    cleaned = pick_eeg(piece, denoiser.picks, warn=False)
    chosen = np.isin(np.array(inst.ch_names)[cleaned], names)
    if not chosen.any():
        raise ValueError("The denoiser cleans none of these channels.")
    gates = gates.reshape(gates.shape[-3:])[chosen]
    times = times + (start if isinstance(inst, mne.io.BaseRaw) else 0)
    (ax,) = get_axes(axes, size=(8.0, 3.0))
    top = inst.info["sfreq"] / 2
    bands = {name: (low, min(high, top)) for name, (low, high) in BANDS.items() if low < top}
    rows = np.arange(len(bands))
    mesh = ax.pcolormesh(times, rows, gates.mean(0)[rows], cmap="viridis", vmin=0, vmax=1)
    ax.set_yticks(rows, [f"{name} {low:g}–{high:g}" for name, (low, high) in bands.items()])
    ax.set(xlabel="Time (s)", ylabel="Band (Hz)")
    ax.figure.colorbar(mesh, ax=ax, label="Gate (0 passes, 1 cleans)")
    return finish(ax, show)


def _shared_channels(before: Recording, after: Recording, picks: Any) -> list[str]:
    if not all(isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs) for inst in (before, after)):
        raise TypeError(
            "Pass Raw or Epochs. BandRouteDenoiser().apply(inst) gives the cleaned copy."
        )
    if before.ch_names != after.ch_names or not np.array_equal(before.times, after.times):
        raise ValueError("before and after must have the same channels and times.")
    picked = pick_eeg(before, picks, warn=False)
    names = [before.ch_names[index] for index in picked]
    return [name for name in names if picks is not None or name not in before.info["bads"]]


def _cut(inst: Recording, epoch: int, start: float, duration: float) -> Recording:
    if isinstance(inst, mne.BaseEpochs):
        return inst[epoch]
    if not 0 <= start < inst.times[-1]:
        raise ValueError(f"start must lie within the {inst.times[-1]:.4g} s recorded, got {start}.")
    first, last = inst.time_as_index([start, start + duration], use_rounding=True)
    return mne.io.RawArray(inst.get_data(start=first, stop=last), inst.info, verbose="error")
