"""Files of each format must open, whole, in every release. Never write them again."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mne_route import load

EXPECTED = {
    f"{path.parent.name}/{name}": output
    for path in sorted(Path(__file__).parent.glob("format*/expected.json"))
    for name, output in json.loads(path.read_text()).items()
}


def make_trials():
    """Three simulated trials of C3, Cz and C4: calm, with a blink, and with a dead channel."""
    random = np.random.RandomState(0)  # NumPy promises never to change this stream.
    t = np.arange(384) / 128
    X = random.normal(size=(3, 3, 384)) + 0.2 * random.normal(size=(3, 1, 384)).cumsum(-1)
    X[0, 0] += np.sin(2 * np.pi * 10 * t)
    X[1] += 30 * np.exp(-(((t - 1.5) / 0.1) ** 2))
    X[2, 1] = 0
    return X * 1e-5


def summarise(model):
    X = make_trials()
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)
    result = np.asarray(model.transform(X))
    return result[..., ::32] * 1e4 if result.ndim == 3 else result


@pytest.mark.parametrize("name", EXPECTED)
def test_a_saved_file_gives_its_saved_output(name):
    model = load(Path(__file__).parent / f"{name}.safetensors")
    assert_allclose(summarise(model), EXPECTED[name], atol=1e-3)
