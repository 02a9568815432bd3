"""Choose the band, windows and sub-bands that suit the training trials."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..gate import Trials
from ..spectra import RHYTHMS, find_occupied, power_spectrum

MIN_SECONDS, MAX_SECONDS, MAX_CHANNELS = 0.5, 120.0, 512

_MAIN_BAND = (8.0, 30.0)
# A narrower remainder beside the main band is only a filter's slope.
_MIN_WIDTH = {"low": 2.5, "main": 4.0, "high": 5.0}
_SLOW_BELOW, _WAVE_TOP = 4.0, 5.0
_REACTION_SECONDS, _WINDOW_SECONDS = 0.5, 1.3
_MAX_STACKED, _MAX_STACKED_ROWS = 6, 48

# Each view's expected share of the evidence, before the data have their say.
_SHARES = {"main": 1.0, "stack": 1.0, "wave0": 1.2}
_OTHER_SHARE = 0.08


def expected_share(view_name: str) -> float:
    """Give a view's prior weight."""
    return _SHARES.get(view_name, _OTHER_SHARE)


def check_shape(n_channels: int, n_times: int, sfreq: float) -> None:
    """Refuse trials outside the classifiers' limits."""
    seconds = n_times / sfreq
    hint = f"The input was read as {n_channels} channels of {n_times} samples at {sfreq:g} Hz"
    hint += ". Is it transposed?" if n_channels > n_times else "."
    if n_channels > MAX_CHANNELS:
        raise ValueError(f"The classifiers take at most {MAX_CHANNELS} channels. {hint}")
    if not MIN_SECONDS - 0.5 / sfreq <= seconds <= MAX_SECONDS + 1 / sfreq:
        raise ValueError(
            f"Trials must last from {MIN_SECONDS:g} to {MAX_SECONDS:g} seconds; these are too "
            f"{'short' if seconds < MIN_SECONDS else 'long'}, at {seconds:.3g} s. {hint}"
        )


def measure_band(
    trials: Trials, l_freq: float | None, h_freq: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """Give frequencies, and whether each is asked for, passed by the Info, and not empty."""
    header = trials.header
    asked = (l_freq or 0.0, np.inf if h_freq is None else h_freq)
    if not 0 <= asked[0] < asked[1]:
        raise ValueError(f"Need 0 <= l_freq < h_freq, got l_freq={l_freq} and h_freq={h_freq}.")
    rows = np.argwhere(trials.mask)
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, 500).astype(int))]
    freqs, density = power_spectrum(trials.data[*rows.T].astype(float), header.sfreq)
    low = max(asked[0], header.highpass, freqs[1])
    high = min(asked[1], header.lowpass, 0.48 * header.sfreq)
    occupied = np.zeros(len(freqs), bool)
    if high - low >= freqs[1]:
        # Bins just outside count too, so that an edge between two bins is kept as asked.
        margin = 0.999 * freqs[1]
        occupied = find_occupied(freqs, np.median(density, 0), (low - margin, high + margin))
    if occupied.sum() < 2:
        raise ValueError(
            f"Nothing is left to decode between l_freq={l_freq} and h_freq={h_freq}: the data "
            f"pass {header.highpass:g}-{header.lowpass:g} Hz. Choose a band inside that."
        )
    return freqs.clip(low, high), occupied


def plan_front_end(
    trials: Trials, band: tuple[float, float], n_stacked: int | None = None
) -> dict[str, Any]:
    """Give the arguments of :class:`mne_route.nn.front_end.FrontEnd`.

    ``n_stacked`` is given when read-outs are to be inherited from another model.
    """
    (_, n_channels, n_times), sfreq = trials.data.shape, trials.header.sfreq
    seconds = n_times / sfreq
    bands = _plan_bands(band)
    band = (min(low for low, _ in bands.values()), max(high for _, high in bands.values()))
    rhythms = {name: _overlap(edges, band) for name, edges in RHYTHMS.items()}
    rhythms = {name: edges for name, edges in rhythms.items() if edges[1] - edges[0] >= 2}

    # Imagery sets in about half a second after the cue; windows cover the rest of the trial too.
    cue = -trials.tmin if 0 < -trials.tmin <= seconds - MIN_SECONDS else 0.0
    delay = np.clip(_REACTION_SECONDS - max(trials.tmin, 0), 0, (seconds - cue) / 4)
    task = (float(cue + delay) / seconds, 1.0)
    plain = {name: (name, task) for name in bands}

    # Each covariance is kept to a size that its independent samples can support.
    samples_a_second = 2 * (bands["main"][1] - bands["main"][0])
    n_rows = min(_MAX_STACKED_ROWS, samples_a_second * (seconds - cue - delay) / 3)
    n_stacked = n_stacked or int(np.clip(n_rows // n_channels, 1, _MAX_STACKED))
    stacked = {"stack": task} if n_stacked > 1 else {}
    n_windows = min(round(seconds / _WINDOW_SECONDS), 4)
    if n_windows > 1:
        n_rows = samples_a_second * seconds / n_windows / 2
        for i, window in enumerate(pairwise(np.linspace(0, 1, n_windows + 1).tolist())):
            if stacked and n_stacked * n_channels <= n_rows:
                stacked[f"window{i}-stack"] = window
            elif n_channels <= 2 * n_rows:
                plain[f"window{i}"] = ("main", window)

    waves = {}
    if band[0] < _SLOW_BELOW:
        length = min(1.0, seconds - cue)
        starts = np.arange(cue, seconds - length + 1e-6, length)[:4].tolist()
        waves = {f"wave{i}": (t / seconds, (t + length) / seconds) for i, t in enumerate(starts)}
    return {
        "n_channels": n_channels,
        "n_times": n_times,
        "sfreq": sfreq,
        "band": band,
        "rhythms": rhythms or {"all": band},
        "bands": bands,
        "n_stacked": n_stacked,
        "plain": plain,
        "stacked": stacked,
        "waves": waves,
        "wave_top": _WAVE_TOP,
    }


def _overlap(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    return max(first[0], second[0]), min(first[1], second[1])


def _plan_bands(band: tuple[float, float]) -> dict[str, tuple[float, float]]:
    parts = {"main": _MAIN_BAND, "low": (0.0, _MAIN_BAND[0]), "high": (_MAIN_BAND[1], np.inf)}
    parts = {name: _overlap(edges, band) for name, edges in parts.items()}
    wide = {name: edges for name, edges in parts.items() if edges[1] - edges[0] >= _MIN_WIDTH[name]}
    return wide if "main" in wide else {"main": band}
