"""Turn the public recordings into pools of calm EEG and of eye activity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import mne
import numpy as np
import torch
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from torch import Tensor

SFREQ = 256
#: The people whom the weights learn from. Those who score them are in neither list.
TRAINING = {
    "mmidb": (1, 5, 7, 8, 10, 11, 13),
    "eegmat": (
        0,
        1,
        2,
        3,
        4,
        6,
        7,
        8,
        9,
        10,
        12,
        13,
        14,
        15,
        16,
        18,
        19,
        20,
        21,
        22,
        24,
        25,
        26,
        27,
    ),
}
TEN_TWENTY = "Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2".split()  # noqa: SIM905
_BETWEEN = "FC3 FC1 FCz FC2 FC4 C5 C1 C2 C6 CP3 CP1 CPz CP2 CP4 P1 P2 POz".split()  # noqa: SIM905
RECORDED = TEN_TWENTY + _BETWEEN
_EYE_WEIGHTS = ({"Fp1": 0.5, "Fp2": 0.5}, {"F7": 1.0, "F8": -1.0})


@dataclass
class Pool:
    """Recordings laid end to end, ``(n_rows, n_times)``, and the samples worth centring on."""

    signal: Tensor
    centres: Tensor

    def draw(self, rows: Tensor, n_times: int) -> Tensor:
        """Cut one piece, at a random centre, for each line of ``rows``."""
        centres = self.centres[torch.randint(len(self.centres), (len(rows), 1))]
        starts = centres - torch.randint(n_times // 8, 7 * n_times // 8, centres.shape)
        starts = starts.clamp(0, self.signal.shape[1] - n_times)
        return self.signal.unfold(1, n_times, 1)[rows, starts]


@dataclass
class Sources:
    """What the mixtures are made of.

    Attributes
    ----------
    positions : Tensor, shape (n_sites, 3)
        Electrode sites in metres: those of ``RECORDED``, then the rest of the 10-05 system.
    eegmat, mmidb : Pool
        Calm EEG on the first 19 and the first 36 sites.
    eyes : Pool
        Vertical and horizontal eye activity.
    eye_maps : Tensor, shape (n_runs, n_sites, 2)
        Its topographies.
    brisk_share : float
        The share of eye artifacts that are simulated brisk blinks, which the recordings lack.
    """

    positions: Tensor
    eegmat: Pool
    mmidb: Pool
    eyes: Pool
    eye_maps: Tensor
    brisk_share: float = 0.0


def load_sources(folder: Path, subjects: Mapping[str, Sequence[int]]) -> Sources:
    """Read ``eegmat/Subject00_1.edf``... and ``mmidb/S001/S001R03.edf``... under ``folder``."""
    montage = mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"]
    names = RECORDED + [name for name in montage if name not in RECORDED]
    positions = np.array([montage[name] for name in names])
    eegmat = []
    for subject in subjects["eegmat"]:
        for path in _find(folder / "eegmat", f"Subject{subject:02}_*.edf"):
            signal = _read(path, TEN_TWENTY).get_data()
            eegmat.append((signal, np.zeros(signal.shape[1])))
    calm, eyes, maps = [], [], []
    for subject in subjects["mmidb"]:
        for path in _find(folder / "mmidb" / f"S{subject:03}", "*.edf"):
            signal, unrest, activity, topography = _separate_eyes(_read(path, RECORDED))
            calm.append((signal, unrest))
            eyes.append(
                (
                    activity,
                    -_running_power(activity[:1], 0.6) - _running_power(activity[1:], 0.6) / 2,
                )
            )
            maps.append(RBFInterpolator(positions[: len(RECORDED)], topography)(positions))
    return Sources(
        torch.tensor(positions).float(),
        _pool(eegmat, 1.0),
        _pool(calm, 0.4),
        _pool(eyes, 0.2),
        torch.tensor(np.array(maps)).float(),
    )


def _find(folder: Path, pattern: str) -> list[Path]:
    paths = sorted(folder.glob(pattern))
    if not paths:
        raise FileNotFoundError(f"No file matches {folder / pattern}.")
    return paths


def _read(path: Path, names: list[str]) -> mne.io.BaseRaw:
    raw = mne.io.read_raw_edf(path, preload=True)
    return raw.pick(names).resample(SFREQ, method="polyphase")


def _running_power(signal: np.ndarray, seconds: float) -> np.ndarray:
    return gaussian_filter1d(np.mean(signal**2, axis=0), seconds * SFREQ, truncate=2)


def _separate_eyes(raw: mne.io.BaseRaw) -> tuple[np.ndarray, ...]:
    """Split a run into EEG, how restless it is at each sample, eye activity and its topography."""
    signal = raw.notch_filter(60, notch_widths=1).filter(0.3, None).get_data()
    slow = mne.filter.filter_data(signal, SFREQ, None, 12)
    weights = np.array([[eye.get(name, 0) for name in RECORDED] for eye in _EYE_WEIGHTS])
    activity = weights @ slow
    topography = np.linalg.lstsq(activity.T, slow.T)[0].T
    # Regress the eyes out only while they move: otherwise the front would lack its own slow waves.
    moving = _running_power(activity, 0.15)
    level = np.quantile(moving, 0.25)
    signal = signal - topography @ (activity * moving**2 / (moving**2 + (2 * level) ** 2))
    fast = _running_power(np.diff(signal, prepend=signal[:, :1]), 0.15)
    left = _running_power(mne.filter.filter_data(signal, SFREQ, None, 5), 0.15)
    unrest = sum(power / np.median(power) for power in (fast, fast, left)) + np.log1p(
        moving / level
    )
    return signal, maximum_filter1d(unrest, 4 * SFREQ), activity, topography


def _pool(recordings: list[tuple[np.ndarray, np.ndarray]], share: float) -> Pool:
    """Join ``(signal, rank)`` pairs, keeping as centres each one's lowest-ranked ``share``."""
    centres, start, margin = [], 0, 4 * SFREQ
    for _, rank in recordings:
        inner = rank[margin:-margin]
        centres.append(start + margin + np.flatnonzero(inner <= np.quantile(inner, share)))
        start += len(rank)
    signal = np.hstack([(signal / signal.std()).astype(np.float32) for signal, _ in recordings])
    return Pool(torch.from_numpy(signal), torch.from_numpy(np.concatenate(centres)))
