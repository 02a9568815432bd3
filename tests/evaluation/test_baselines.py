import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyriemann.estimation import Covariances, Shrinkage
from pyriemann.tangentspace import TangentSpace
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mne_route import EpochsToArray
from mne_route.evaluation import (
    evaluate,
    make_baselines,
    make_cca,
    make_running_tangent_space,
    make_tangent_space,
    predict_missing,
)


@pytest.mark.parametrize("start", [0, 3])
def test_rhythm_baselines_decode_on_any_time_axis(calibration, start):
    scores = evaluate(make_baselines(), calibration.shift_time(start), cv=2, rates=[0, 0.25])
    assert scores["model"].nunique() == 4
    assert (scores["accuracy"] > scores["chance_bound"]).all()


def test_tangent_space_is_pyriemanns(calibration, held_out):
    steps = Covariances(), Shrinkage(1e-3), TangentSpace(), LogisticRegression()
    ours, theirs = (
        model.fit(calibration, calibration.events[:, 2]).predict_proba(held_out)
        for model in (make_tangent_space(), make_pipeline(EpochsToArray(8, 30, 0.5), *steps))
    )
    assert_allclose(ours, theirs, atol=5e-3)


def test_running_tangent_space_follows_a_drift_from_the_past_alone(calibration, simulate):
    later = simulate(80, random_state=1)
    later.get_data(copy=False)[:, 2] *= 3
    models = {"static": make_tangent_space(), "running": make_running_tangent_space()}
    table = predict_missing(models, [calibration, later], test=[False, True], rates=[0, 0.25])
    intact = table.query("rate == 0")
    accuracy = (intact["label"] == intact["predicted"]).groupby(intact["model"]).mean()
    assert accuracy["running"] > accuracy["static"] + 0.1
    model = models["running"].fit(calibration, calibration.events[:, 2])
    alone = intact.query("model == 'running'")["confidence"]
    assert_allclose(model.predict_proba(later[:30]).max(1), alone[:30])


def test_xdawn_finds_a_rare_evoked_response(simulate):
    epochs = simulate(120, effect=0, duration=0.8)
    y, data = np.arange(120) % 6 == 0, epochs.get_data()
    wave = np.exp(-(((epochs.times - 0.3) / 0.06) ** 2))
    data[y] += 2 * data.std() * np.linspace(0.2, 1, 8)[:, None] * wave
    epochs = mne.EpochsArray(data, epochs.info).set_eeg_reference()
    scores = evaluate(make_baselines("evoked"), epochs, y, cv=2, rates=[0, 0.25], n_draws=1)
    assert (scores["balanced_accuracy"] > scores["balanced_chance_bound"]).all()
    with pytest.raises(ValueError, match="paradigm must be one of"):
        make_baselines("p300")


def test_cca_finds_the_flicker_from_the_labels(simulate):
    epochs = simulate(36, effect=0)
    y, data, rng = np.arange(36) % 3, epochs.get_data(), np.random.default_rng(0)
    phases = 2 * np.pi * (np.array([7.5, 13, 17])[y, None] * epochs.times + rng.random((36, 1)))
    data += 0.5 * data.std() * np.linspace(0, 1, 8)[:, None] * np.sin(phases)[:, None]
    (model,) = make_baselines("steady-state", "fill", sfreq=160).values()
    assert model.fit(data[:24], y[:24]).score(data[24:], y[24:]) > 0.9
    assert_allclose(model[1].freqs_, [7.5, 13, 17], atol=0.2)
    told, found = (make_cca("refit", freqs=f, sfreq=160) for f in (model[1].freqs_, None))
    weak = np.where(np.arange(8)[:, None] < 2, data[24:], np.nan)
    assert_allclose(*(cca.fit(data[:24], y[:24]).predict_proba(weak) for cca in (told, found)))
