"""Relate DMB-EDN's fusion weights to the rhythms in each trial."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from ..gate import reach_classifier
from ..spectra import RHYTHMS, band_power


def correlate_fusion_weights(model: Any, X: Any) -> pd.DataFrame:
    """Correlate each branch's weight with each band's power, across trials.

    Parameters
    ----------
    model : DMBEDNClassifier | Pipeline
        Fitted.
    X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)

    Returns
    -------
    correlations : pandas.DataFrame
        ``branch``, ``band``, Spearman's ``rho`` and its uncorrected ``p_value``, which are NaN
        for a weight that never varies. Power is the mean logarithm over the present channels,
        in the rhythms that the model's band reaches.
    """
    model, X = reach_classifier(model, "get_fusion_weights", X)
    weights, trials = model.get_fusion_weights(X), model.layout_.conform(X, crop=True)
    low, high = model.band_
    bands = {name: band for name, band in RHYTHMS.items() if band[0] < high and band[1] > low}
    power = np.array(
        [
            np.log(band_power(trial[present], trials.header.sfreq, bands)).mean(0)
            for trial, present in zip(trials.data, trials.mask, strict=True)
        ]
    )
    rows = [
        (branch, band, *(spearmanr(weight, level) if np.ptp(weight) else (np.nan, np.nan)))
        for branch, weight in zip(model.branches_, weights.T, strict=True)
        for band, level in zip(bands, power.T, strict=True)
    ]
    return pd.DataFrame(rows, columns=["branch", "band", "rho", "p_value"])
