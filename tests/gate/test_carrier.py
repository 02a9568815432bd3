"""The array that carries Info and mask between steps."""

import copy
import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mne_route import EpochsToArray
from mne_route.gate import TrialArray


@pytest.fixture
def carrier(calibration):
    calibration.get_data(copy=False)[3, 1] = 0
    return EpochsToArray(8, 30, tmin=0.5).fit_transform(calibration)


@pytest.mark.parametrize(
    "key", [np.s_[2:9], np.s_[[3, 0]], np.s_[[3, 0], ...], np.arange(40) % 3 == 0, np.s_[2:9, :, :]]
)
def test_trial_indexing_keeps_the_description(carrier, calibration, key):
    part, rows = carrier[key], key[0] if isinstance(key, tuple) else key
    assert (part.info.ch_names, part.info["highpass"], part.tmin) == (calibration.ch_names, 8, 0.5)
    assert_array_equal(part.mask, carrier.mask[rows])
    assert_array_equal(part.codes, calibration.events[rows, 2])


@pytest.mark.parametrize(
    "clone", [TrialArray.copy, copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_keep_the_description(carrier, clone):
    other = clone(carrier)
    assert_array_equal(other, carrier)
    assert_array_equal(other.mask, carrier.mask)
    assert not np.shares_memory(other, carrier)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x[:, ::-1],
        lambda x: x[..., 1:],
        lambda x: x[0],
        lambda x: x * 2,
        lambda x: x.T,
        lambda x: x.mean(0),
        lambda x: x.swapaxes(1, 2),
        lambda x: x.take([1, 0], axis=1),
        lambda x: np.flip(x, 1),
        lambda x: np.concatenate([x, x]),
    ],
)
def test_anything_else_gives_a_plain_array(carrier, change):
    assert type(change(carrier)) is np.ndarray
    assert_array_equal(change(carrier), change(np.asarray(carrier)))


def test_caches_tell_equal_samples_under_other_names_apart(calibration):
    first, again = (EpochsToArray().fit_transform(calibration) for _ in range(2))
    other = EpochsToArray().fit_transform(calibration.rename_channels({"Fz": "Oz"}))
    assert joblib.hash(first) == joblib.hash(again) != joblib.hash(other)
