"""Find each class's flicker frequency from labelled trials."""

import numpy as np
from scipy import fft, signal
from scipy.ndimage import uniform_filter1d

# How often each harmonic is there at all, and how much its evidence counts. The fall is what
# tells a frequency from its half, which has the same peaks among its harmonics.
_PRESENCE, _WEIGHT = np.array([0.9, 0.7, 0.4]), np.array([1.0, 0.85, 0.7])
_MOST_TRIALS_A_CLASS, _MOST_SAMPLES = 64, 2**23
_NOISE_HZ, _LOADING = 3.0, 1e-3
_N_SOURCES, _OVERSAMPLING = 3, 16
# Over the logarithm of the number of frequencies searched.
_MARGIN_NATS = 4.0


def find_flicker(
    data: np.ndarray,
    labels: np.ndarray,
    sfreq: float,
    band: tuple[float, float] = (4.0, 90.0),
    mask: np.ndarray | None = None,
) -> np.ndarray:
    """Find the frequency at which each class responds.

    A response is a narrow peak, with its harmonics, that the other classes lack or hold at
    another phase. Mains hum and alpha, which all classes share, do not count.

    Parameters
    ----------
    data : ndarray, shape (n_epochs, n_channels, n_times)
    labels : ndarray, shape (n_epochs,)
        Of two classes or more.
    sfreq : float
    band : tuple of float
        Where to look for the flicker and its harmonics, in Hz.
    mask : ndarray of bool, shape (n_epochs, n_channels) | None
        True where a channel is present.

    Returns
    -------
    freqs : ndarray, shape (n_classes,)
        In Hz, in the order of ``np.unique(labels)``. NaN for a class with no clear peak, such as
        rest.
    """
    freqs, clear = search_flicker(data, labels, sfreq, band, mask)
    return np.where(clear, freqs, np.nan)


def search_flicker(
    data: np.ndarray,
    labels: np.ndarray,
    sfreq: float,
    band: tuple[float, float],
    mask: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Give each class's likeliest frequency, and whether it is clear; see :func:`find_flicker`."""
    labels, seconds = np.unique(labels, return_inverse=True)[1], data.shape[-1] / sfreq
    band = (max(band[0], 1.5 / seconds), min(band[1], 0.48 * sfreq))
    if labels.max() < 1 or band[1] - band[0] < 1 / seconds:
        raise ValueError(
            f"Finding flicker needs two classes and a band that these trials resolve; got "
            f"{labels.max() + 1} and {band[0]:g}-{band[1]:g} Hz."
        )
    rows = _thin(labels, _MOST_SAMPLES // (data.shape[1] * round(2 * band[1] * seconds)))
    mask = np.ones(data.shape[:2], bool) if mask is None else mask
    signals, labels = _whiten(data, mask, rows, sfreq, band), labels[rows]

    # Filters fitted to noise would make peaks of it. So each half of the trials is seen through
    # the other half's filters, and only those peaks say whether there is flicker at all.
    crossed = np.zeros((len(rows), min(_N_SOURCES, data.shape[1]), signals.shape[-1]), np.float32)
    filters = _find_filters(signals, labels, seconds, band)
    half = _rank_in_class(labels) % 2 == 0
    for part in (half, ~half):
        others = ~part if len(np.unique(labels[~part])) > labels.max() else slice(None)
        theirs = _find_filters(signals[others], labels[others], seconds, band)
        left, _, right = np.linalg.svd(filters @ theirs.T)
        crossed[part] = left @ right @ theirs @ signals[part]
    freqs, merit = _weigh_frequencies(filters @ signals, labels, seconds, band, _OVERSAMPLING)
    _, honest = _weigh_frequencies(crossed, labels, seconds, band, _OVERSAMPLING)
    best = _choose(freqs, merit)
    chance = np.log((band[1] - band[0]) * seconds)
    return freqs[best], honest[np.arange(len(best)), best] > chance + _MARGIN_NATS


def _choose(freqs: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Pick each class's frequency, knowing that an experiment's are seldom octaves apart."""
    octaves = np.log2(freqs)
    merit = merit - octaves
    best = merit.argmax(1)
    strength = (merit.max(1) - np.median(merit, 1)).clip(0.1, 20)
    centre = np.quantile(octaves[best], 0.5, weights=strength**2, method="inverted_cdf")
    return (merit - 2 * np.log1p(((octaves - centre) / 0.5) ** 2)).argmax(1)


def _rank_in_class(labels: np.ndarray) -> np.ndarray:
    return ((labels[:, None] == np.arange(labels.max() + 1)).cumsum(0) - 1)[
        np.arange(len(labels)), labels
    ]


def _thin(labels: np.ndarray, most: int) -> np.ndarray:
    """Choose about ``most`` trials, evenly from each class."""
    each = np.clip(most // (labels.max() + 1), 6, _MOST_TRIALS_A_CLASS)
    rows = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    return np.unique(
        np.concatenate([r[np.linspace(0, len(r) - 1, each).astype(int)] for r in rows])
    )


def _whiten(
    data: np.ndarray, mask: np.ndarray, rows: np.ndarray, sfreq: float, band: tuple[float, float]
) -> np.ndarray:
    """Flatten the background over channels and frequencies, and resample to the band."""
    freqs = fft.rfftfreq(data.shape[-1], 1 / sfreq)
    freqs = freqs[freqs <= band[1] + freqs[1]]
    spectra = [fft.rfft(signal.detrend(np.where(mask[r, :, None], data[r], 0.0))) for r in rows]
    spectrum = np.stack([part[:, : len(freqs)] for part in spectra]).transpose(2, 0, 1)
    inside, mask = freqs >= band[0] - freqs[1], mask[rows]
    tiny = 1e-12 * (abs(spectrum) ** 2).mean() + 1e-300
    white, width = np.zeros_like(spectrum), max(_NOISE_HZ, 2 * freqs[1])
    for anchor in np.arange(band[0] - width, band[1] + 2 * width, width):
        share = (1 - abs(freqs - anchor) / width).clip(0) * inside
        if not share.any():
            continue
        near = spectrum[inside & (abs(freqs - anchor) <= 1.5 * width)]
        covariance = _covariance(np.concatenate([near.real, near.imag]), mask)
        covariance += np.diag(_LOADING * covariance.diagonal() + tiny)
        values, vectors = np.linalg.eigh(covariance)
        filled = _fill(spectrum[share > 0], mask, covariance)
        white[share > 0] += share[share > 0, None, None] * (
            filled @ (vectors / np.sqrt(values) @ vectors.T)
        )
    return fft.irfft(white.transpose(1, 2, 0).astype(np.complex64), 2 * len(freqs), norm="ortho")


def _covariance(samples: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Estimate it from ``(n, n_epochs, n_channels)`` samples that are zero where missing."""
    flat = samples.reshape(-1, samples.shape[-1])
    covariance = flat.T @ flat / len(samples) / (mask.T.astype(float) @ mask).clip(1)
    if mask.all():
        return covariance
    # Pairs that were seen in different trials need not agree.
    values, vectors = np.linalg.eigh(covariance)
    return vectors * values.clip(-values.min()) @ vectors.T


def _fill(samples: np.ndarray, mask: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Predict the missing channels from the others: whitening would blow up a hole."""
    for trial in np.flatnonzero(~mask.all(1)):
        seen = mask[trial]
        regression = np.linalg.solve(covariance[seen][:, seen], covariance[seen])
        samples[:, trial] = samples[:, trial, seen] @ regression
    return samples


def _find_filters(
    signals: np.ndarray, labels: np.ndarray, seconds: float, band: tuple[float, float]
) -> np.ndarray:
    """Find the peaks and their common sources in turn; give (n_sources, n_channels) filters."""
    sources, times = signals, np.arange(signals.shape[-1]) * seconds / signals.shape[-1]
    for oversampling in (2, 4, 4, 4):
        freqs, merit = _weigh_frequencies(sources, labels, seconds, band, oversampling)
        harmonics = freqs[_choose(freqs, merit), None] * np.arange(1, len(_WEIGHT) + 1)
        waves = np.exp(-2j * np.pi * times[:, None] * harmonics[:, None]).astype(np.complex64)
        waves *= (_PRESENCE * (harmonics <= band[1]))[:, None]
        peaks = (signals @ waves[labels]).transpose(1, 0, 2).reshape(signals.shape[1], -1)
        values, vectors = np.linalg.eigh((peaks @ peaks.conj().T).real)
        excess = (values - values[: (len(values) + 1) // 2].mean() * 0.999)[-_N_SOURCES:]
        filters = (
            np.sqrt(excess.clip(0) / max(excess[-1], 1e-30))[:, None] * vectors.T[-_N_SOURCES:]
        )
        sources = filters @ signals
    return filters


def _weigh_frequencies(
    sources: np.ndarray,
    labels: np.ndarray,
    seconds: float,
    band: tuple[float, float],
    oversampling: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Give candidates, and each class's log odds of flicker there, shape (n_classes, n_freqs)."""
    counts, n_fft = np.bincount(labels)[:, None], oversampling * sources.shape[-1]
    freqs = np.arange(int(band[1] * seconds * oversampling) + 1) / (seconds * oversampling)
    inside, powers, means, spreads = freqs >= band[0], [], [], []
    for label in range(len(counts)):
        spectrum = fft.rfft(sources[labels == label], n_fft)[..., : len(freqs)]
        power = (spectrum.real**2 + spectrum.imag**2).sum(1)
        # A burst in one trial is no flicker.
        ceiling = 6 * np.median(power, 0) + 1e-30
        spectrum *= np.sqrt(np.minimum(1, ceiling / (power + 1e-30)))[:, None]
        power = np.minimum(power, ceiling) + 1e-30
        powers.append(power.mean(0))
        spreads.append(((power / powers[-1] - 1) ** 2).sum(0))
        means.append(spectrum.mean(0))
    power, mean = np.array(powers, float) + 1e-30, np.array(means)
    # Where one waxing and waning rhythm rules, as alpha does, a trial tells less.
    spread = np.sum(spreads, 0) / max(1, len(labels) - len(counts))
    spread = uniform_filter1d(spread, max(3, round(2 * seconds)) * oversampling)
    dof = 1 / np.maximum(spread, 1 / sources.shape[1])

    around = _surround(power, inside, oversampling, seconds)
    ratio = power / around
    n_others = len(counts) - 1
    shared = np.array([np.median(np.delete(ratio, k, 0), 0) for k in range(len(counts))])
    evidence = _excess(ratio / shared.clip(1), counts * dof)
    # A response that is locked to the onset stands out sooner, in the mean of the trials.
    locked_power = (abs(mean) ** 2).sum(1)
    contrast = (abs(mean - mean.mean(0)) ** 2).sum(1) * len(counts) / n_others
    contrast = counts * np.minimum(contrast, locked_power)
    scatter = (power - locked_power) * counts / (counts - 1).clip(1)
    locked = _excess(contrast / np.maximum(around, np.median(scatter, 0)), dof)
    evidence = np.maximum(evidence, locked)

    candidates = np.flatnonzero(inside)
    merit = np.zeros((len(counts), len(candidates)))
    for order, (presence, weight) in enumerate(zip(_PRESENCE, _WEIGHT, strict=True), 1):
        index = order * candidates[order * candidates < len(freqs)]
        # Fitting the size of a peak gains about two nats on noise alone.
        there = np.log(presence) + weight * evidence[:, index] - 2
        merit[:, : len(index)] += np.logaddexp(there, np.log1p(-presence))
        merit[:, len(index) :] += np.logaddexp(np.log(presence) - 2, np.log1p(-presence))
    return freqs[candidates], merit - merit.min()


def _surround(
    power: np.ndarray, inside: np.ndarray, oversampling: int, seconds: float
) -> np.ndarray:
    """Give each class's background: the mean power on the two sides of each frequency."""
    first, last = np.flatnonzero(inside)[[0, -1]]
    steps = oversampling * np.arange(1.5, max(4.0, 1.5 * seconds), 0.5)
    places, sides = np.arange(power.shape[1])[:, None], []
    for index in (places - steps.astype(int), places + steps.astype(int)):
        index = np.where((index < first) | (index > last), 2 * places - index, index)
        sides.append(power[:, index.clip(first, last)].mean(-1))
    return np.maximum((sides[0] + sides[1]) / 2, np.median(power[:, inside], 1, keepdims=True))


def _excess(ratio: np.ndarray, dof: np.ndarray | float) -> np.ndarray:
    """Give the log-likelihood ratio for a mean of ``dof`` powers being over its expected 1."""
    ratio = ratio.clip(1)
    return dof * (ratio - 1 - np.log(ratio))
