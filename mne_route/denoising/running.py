"""Run the network over samples of any length, a window at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch

from ..gate import find_present
from ..nn.bandroute import Cleaner
from ..nn.bandroute.frames import Frames
from ..nn.bandroute.windows import MAX_SECONDS, Window, plan_windows

MIN_SECONDS = 0.5
MIN_SFREQ, MAX_SFREQ = 100, 20_000
# Smaller batches pay more for each call, and larger ones leave the processor's cache.
_BATCH_CHANNEL_SECONDS = 1200


class Cleaning(NamedTuple):
    """What the network decided about a run of samples.

    Attributes
    ----------
    span : slice
    removed : ndarray, shape (n_epochs, n_channels, n_span)
    gates : ndarray, shape (n_epochs, n_channels, n_bands, n_frames)
        At those of the piece's :func:`gate_samples` that lie in ``span``.
    """

    span: slice
    removed: np.ndarray
    gates: np.ndarray


def check_rate(sfreq: float) -> None:
    """Refuse a sampling rate that the weights do not cover."""
    if not MIN_SFREQ <= round(sfreq) <= MAX_SFREQ:
        raise ValueError(
            f"The denoiser takes rates from {MIN_SFREQ} to {MAX_SFREQ} Hz, got {sfreq:g} Hz. "
            "Denoise before downsampling, or resample into that range."
        )


def min_samples(sfreq: float) -> int:
    """Give the length of the shortest piece that can be cleaned."""
    return int(MIN_SECONDS * sfreq)


def check_length(n_times: int, sfreq: float) -> None:
    """Refuse a piece that is too short to clean."""
    if n_times < min_samples(sfreq):
        raise ValueError(
            f"The denoiser needs at least {MIN_SECONDS} s, got {n_times / sfreq:.3g} s. Cut longer "
            "trials, or clean the recording first with BandRouteDenoiser().apply(raw)."
        )


def batches_of_trials(shape: tuple[int, ...], sfreq: float) -> list[slice]:
    """Cut the trials of an ``(n_epochs, n_channels, n_times)`` array into batches."""
    n_epochs, n_channels, n_times = shape
    size = max(1, int(_BATCH_CHANNEL_SECONDS / n_channels / min(n_times / sfreq, MAX_SECONDS)))
    return [slice(start, start + size) for start in range(0, n_epochs, size)]


def gate_samples(frames: Frames, n_times: int) -> np.ndarray:
    """Give the positions, in samples, at which a piece's gates are reported."""
    centres = frames.centres(n_times)
    return centres[(centres >= 0) & (centres <= n_times - 1)]


def route(network: Cleaner, data: np.ndarray, allowed: np.ndarray) -> list[np.ndarray]:
    """Give the removed signal and the gates of one window, ``(n_epochs, n_channels, n_times)``."""
    present = find_present(data, allowed)
    # Offsets go while the samples still have double precision.
    centred = np.zeros(data.shape, np.float32)
    np.subtract(data, data[..., :1], out=centred, where=present[..., None], casting="same_kind")
    inputs = (torch.from_numpy(array).to(network.routed.device) for array in (centred, present))
    with torch.inference_mode():
        return [output.cpu().numpy() for output in network.route(*inputs)]


def clean_in_order(
    network: Cleaner, read: Callable[[slice], np.ndarray], n_times: int, allowed: np.ndarray
) -> Iterator[Cleaning]:
    """Yield consecutive spans of a piece, with overlapping windows faded into each other.

    ``read(span)`` gives ``(n_epochs, n_channels, n_span)``, and ``allowed`` marks the good
    channels, ``(n_epochs, n_channels)``. A yielded span is not read again, so the caller may
    overwrite it.
    """
    reported = gate_samples(network.frames, n_times)
    carried: list[np.ndarray] = []
    for window, removed, gates in _route_windows(network, read, n_times, allowed):
        start, stop = window.span.start, window.span.stop
        inside = reported[slice(*np.searchsorted(reported, [start, stop]))] - start
        distance = abs(network.frames.centres(stop - start)[:, None] - inside) / network.frames.hop
        weights = window.weights()
        removed *= weights
        gates = gates @ (np.maximum(1 - distance, 0) * weights[inside.astype(int)]).astype("f4")
        for part, tail in zip((removed, gates), carried, strict=False):
            part[..., : tail.shape[-1]] += tail
        n_final = stop - start - window.fade_out
        n_gates = np.searchsorted(inside, n_final)
        carried = [removed[..., n_final:], gates[..., n_gates:]]
        span = slice(start, start + n_final)
        yield Cleaning(span, removed[..., :n_final], gates[..., :n_gates].clip(0, 1))


def _route_windows(
    network: Cleaner, read: Callable[[slice], np.ndarray], n_times: int, allowed: np.ndarray
) -> Iterator[tuple[Window, np.ndarray, np.ndarray]]:
    """Yield each window with what :func:`route` gives, reading and routing several at once."""
    sfreq = network.config["sfreq"]
    windows = plan_windows(n_times, sfreq)
    for batch in batches_of_trials((len(windows), allowed.size, n_times), sfreq):
        spans = [window.span for window in windows[batch]]
        first = spans[0].start
        block = read(slice(first, spans[-1].stop))
        pieces = [block[..., span.start - first : span.stop - first] for span in spans]
        data = np.concatenate(pieces) if len(pieces) > 1 else block
        outputs = route(network, data, np.tile(allowed, (len(spans), 1)))
        yield from zip(windows[batch], *(np.split(out, len(spans)) for out in outputs), strict=True)
