"""Turn the public recordings into pools of waking EEG, sleep EEG and eye activity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import mne
import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.signal import butter, resample_poly, sosfiltfilt
from torch import Tensor

from ...gate.names import locate
from .caps import DENSE, TEN_TWENTY
from .draws import SFREQ

#: Whom and what the weights learn from. The scoring people, and mmidb's run 3, are left out.
TRAINING = {
    "mmidb": (1, 5, 7, 8, 10, 11, 13),
    "runs": (4, 5, 6, 7, 8, 9),
    "eegmat": tuple(subject for subject in range(28) if subject not in (5, 11, 17, 23)),
}
_EYES = ({"Fp1": 0.5, "Fp2": 0.5}, {"F7": 1, "F8": -1})
# What the brain alone gives in those two derivations is judged from these.
_BRAIN = ({"Cz": 1}, {"C3": 1, "C4": -1})


@dataclass
class Pool:
    """Recordings laid end to end, ``(n_rows, n_times)``, and the samples worth centring on."""

    signal: Tensor
    centres: Tensor

    def starts(self, n_times: int, *shape: int) -> Tensor:
        """Draw the first samples of pieces."""
        centres = self.centres[torch.randint(len(self.centres), shape)]
        starts = centres - torch.randint(n_times // 8, 7 * n_times // 8, shape)
        return starts.clamp(0, self.signal.shape[1] - n_times)

    def cut(self, rows: Tensor, starts: Tensor, n_times: int) -> Tensor:
        """Give ``(batch, n_rows, n_times)``, for indices that broadcast to the first two axes."""
        return self.signal.unfold(1, n_times, 1)[rows, starts]


@dataclass
class Sources:
    """What the mixtures are made of.

    Attributes
    ----------
    eegmat, mmidb : Pool
        Waking EEG without eye activity, on ``TEN_TWENTY`` and on ``DENSE``. A last row of zeros
        stands for the recording's own reference.
    taken : Pool
        The vertical and horizontal eye activity that was taken out of ``mmidb``, sample by sample.
    eyes : Pool
        The two eye derivations whole, centred where they are most active.
    eye_maps : Tensor, shape (n_runs, len(DENSE) + 1, 2)
        Their topographies in each run.
    run_ends : Tensor, shape (n_runs,)
    sleep : Pool
        One channel in stages N2 and N3.
    """

    eegmat: Pool
    mmidb: Pool
    taken: Pool
    eyes: Pool
    eye_maps: Tensor
    run_ends: Tensor
    sleep: Pool


def load_sources(folder: Path, chosen: Mapping[str, Sequence[int]] = TRAINING) -> Sources:
    """Read the recordings under ``folder`` onto torch's default device."""
    eegmat, sleep, calm, taken, eyes, maps = [], [], [], [], [], []
    for subject in chosen["eegmat"]:
        for path in _find(folder / "eegmat", f"Subject{subject:02}_*.edf"):
            signal = _samples(mne.io.read_raw_edf(path), TEN_TWENTY)
            eegmat.append((_with_reference(signal / signal.std()), np.ones(signal.shape[1], bool)))
    for path in _find(folder / "sleep", "*.edf"):
        raw = mne.io.read_raw_edf(path)
        signal = _samples(raw, raw.ch_names[:1])
        asleep = np.zeros(signal.shape[1], bool)
        for note in raw.annotations[np.isin(raw.annotations.description, ["N2", "N3"])]:
            asleep[int(note["onset"] * SFREQ) :][: int(note["duration"] * SFREQ)] = True
        sleep.append((signal / signal.std(), asleep))
    for subject in chosen["mmidb"]:
        for run in chosen["runs"]:
            (path,) = _find(folder / "mmidb" / f"S{subject:03}", f"S{subject:03}R{run:02}.edf")
            signal = _samples(mne.io.read_raw_edf(path), DENSE, notch=60)
            whole, moving, topography = _find_eyes(signal)
            brain = signal - topography @ moving
            restful, scale = _lowest(_unrest(brain), 0.5), brain.std()
            calm.append((_with_reference(brain / scale), restful))
            taken.append((moving / scale, restful))
            activity = _running_power(whole, 0.6)
            eyes.append((whole / scale, _lowest(-activity[0] - 3 * activity[1], 0.25)))
            maps.append(_with_reference(topography))
    return Sources(
        _pool(eegmat),
        _pool(calm),
        _pool(taken),
        _pool(eyes),
        torch.tensor(np.array(maps)),
        torch.tensor(np.cumsum([len(worth) for _, worth in calm])),
        _pool(sleep),
    )


def _find(folder: Path, pattern: str) -> list[Path]:
    paths = sorted(folder.glob(pattern))
    if not paths:
        raise FileNotFoundError(f"No file matches {folder / pattern}.")
    return paths


def _samples(raw: mne.io.BaseRaw, names: Sequence[str], notch: float | None = None) -> np.ndarray:
    rows, sfreq = locate(names, raw.ch_names), raw.info["sfreq"]
    if rows.min() < 0:
        raise ValueError(f"{raw.filenames[0]} lacks {names[int(rows.argmin())]}.")
    signal = 1e6 * raw.get_data(rows)
    if notch:
        stop = butter(2, (notch - 0.7, notch + 0.7), "bandstop", fs=sfreq, output="sos")
        high = butter(2, 0.25, "highpass", fs=sfreq, output="sos")
        signal = sosfiltfilt(np.vstack([stop, high]), signal, padlen=round(2 * sfreq))
    return resample_poly(signal.astype(np.float32), SFREQ, round(sfreq), axis=1, padtype="line")


def _with_reference(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, [(0, 1), (0, 0)]).astype(np.float32)


def _band(signal: np.ndarray, low: float, high: float) -> np.ndarray:
    return sosfiltfilt(butter(4, (low, high), "bandpass", fs=SFREQ, output="sos"), signal)


def _running_power(signal: np.ndarray, seconds: float) -> np.ndarray:
    return gaussian_filter1d(np.square(signal), seconds * SFREQ, truncate=2.5)


def _lowest(rank: np.ndarray, share: float) -> np.ndarray:
    return rank <= np.quantile(rank, share)


def _find_eyes(signal: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the two eye derivations, the same only while the eyes move, and their topographies."""
    derived = [[weights.get(name, 0) for name in DENSE] for weights in _EYES + _BRAIN] @ signal
    eyes, brain = np.split(_band(derived, 1, 16), 2)
    # The derivations are filtered twice, so that the 64 channels need not be filtered at all.
    topography = np.linalg.solve(eyes @ eyes.T, _band(eyes, 1, 16) @ signal.T).T
    whole = _band(derived[:2], 0.1, 16)
    # Regressed out all the time, they would leave the front of the head no slow waves of its own.
    power, level = _running_power(eyes, 0.12), np.median(_running_power(brain, 0.12), 1)[:, None]
    lasting = power + 0.3 * _running_power(whole, 0.3)
    # A held gaze is slow, so the alpha band goes only while the eyes are in motion.
    slow, threshold = _band(derived[:2], 0.1, 6), level * [[3], [2]]
    moving = slow / (1 + (threshold / lasting) ** 2)
    moving += (whole - slow) / (1 + (threshold * [[2], [1.5]] / power) ** 3)
    return whole, moving, topography


def _unrest(signal: np.ndarray) -> np.ndarray:
    """Rank each moment by the muscle activity and slow swings in the seconds around it."""
    fast = np.linalg.norm(np.diff(signal, prepend=signal[:, :1]), axis=0)
    fast, slow = (_running_power(size, 0.15) for size in (fast, np.linalg.norm(signal, axis=0)))
    return maximum_filter1d(2 * fast / np.median(fast) + slow / np.median(slow), 4 * SFREQ)


def _pool(recordings: list[tuple[np.ndarray, np.ndarray]]) -> Pool:
    """Join ``(signal, worth centring on)`` pairs."""
    margin = 4 * SFREQ
    worth = np.concatenate([np.pad(worth[margin:-margin], margin) for _, worth in recordings])
    signal = np.hstack([signal for signal, _ in recordings], dtype=np.float32)
    return Pool(torch.as_tensor(signal), torch.as_tensor(np.flatnonzero(worth)))
