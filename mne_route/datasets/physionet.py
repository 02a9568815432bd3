"""Load the PhysioNet EEG Motor Movement/Imagery data set through MNE's fetcher and cache."""

from collections.abc import Sequence
from pathlib import Path

import mne
import numpy as np
import pandas as pd
from mne.datasets import eegbci

_CODES = {"left_hand": 1, "right_hand": 2, "hands": 3, "feet": 4}
_SFREQ = 160.0


def load_physionet_motor_imagery(
    subject: int,
    runs: Sequence[int] = (4, 8, 12),
    *,
    tmin: float = 0.0,
    tmax: float = 4.0,
    l_freq: float | None = 1.0,
    h_freq: float | None = None,
    path: str | Path | None = None,
) -> mne.BaseEpochs:
    """Load one person's trials, downloading 2.5 MB a run on first use.

    The data are from Schalk et al. (2004), under the ODC-By 1.0 licence.

    Parameters
    ----------
    subject : int
        From 1 to 109.
    runs : sequence of int
        Imagined left or right hand: 4, 8, 12. Imagined hands or feet: 6, 10, 14. The odd run
        before each holds the same movement, executed.
    tmin, tmax : float
        The trial, in seconds from the cue.
    l_freq, h_freq : float | None
        Edges of a filter for the continuous runs, in Hz.
    path : path-like | None
        The cache folder. None is MNE's own.

    Returns
    -------
    epochs : mne.Epochs
        At 160 Hz, in volts, with standard names and a montage. The codes are 1 (left_hand),
        2 (right_hand), 3 (hands) and 4 (feet). ``metadata`` has each trial's subject and run.
    """
    runs = np.atleast_1d(runs).tolist()
    if not runs or len(set(runs)) < len(runs) or not set(runs) <= set(range(3, 15)):
        raise ValueError(f"runs must be distinct and from 3 to 14 (1 and 2 are rest), got {runs}.")
    pieces = []
    with mne.use_log_level("error"):
        files = eegbci.load_data(subject, runs, path=path, update_path=False)
        for run, file in zip(runs, files, strict=True):
            raw = mne.io.read_raw_edf(file, preload=True)
            eegbci.standardize(raw)
            # A few people were recorded at 128 Hz.
            raw.set_montage("colin27_1005").resample(_SFREQ).filter(l_freq, h_freq)
            first = _CODES["left_hand" if run % 4 in (3, 0) else "hands"]
            events, _ = mne.events_from_annotations(raw, {"T1": first, "T2": first + 1})
            metadata = pd.DataFrame({"subject": subject, "run": [run] * len(events)})
            event_id = {name: code for name, code in _CODES.items() if code in events[:, 2]}
            pieces.append(mne.Epochs(raw, events, event_id, tmin, tmax, None, metadata=metadata))
        return mne.concatenate_epochs(pieces)
