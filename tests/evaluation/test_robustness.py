from typing import ClassVar

import joblib
import mne
import numpy as np
import pandas as pd
import pytest
import torch
from mne.decoding import CSP
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

from mne_route import (
    ChannelDropout,
    CovarianceClassifier,
    LogBandpower,
    TriRouterClassifier,
    replay,
)
from mne_route.datasets import simulate_motor_imagery
from mne_route.evaluation import (
    choose_metric,
    evaluate,
    make_csp_lda,
    make_splits,
    make_tangent_space,
    predict_missing,
    score_predictions,
)

NAMES = ["Fz", "C3", "Cz", "C4", "CP3", "CP4", "Pz", "Oz"]


def simulate(**settings):
    settings = {"ch_names": NAMES, "duration": 2, "effect": 0.6, "random_state": 0} | settings
    return simulate_motor_imagery(30, **settings)


@pytest.fixture(scope="module")
def epochs():
    return simulate()


class Spy(ClassifierMixin, BaseEstimator):
    fits: ClassVar = []
    masks: ClassVar = []

    def fit(self, X, y):
        threads = [torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())]
        self.fits.append((np.array(X), max(threads)))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        self.masks.extend(X.mask)
        return np.full(len(X), self.classes_[0])


@pytest.fixture
def spy():
    Spy.fits.clear()
    Spy.masks.clear()
    return Spy()


def test_fits_once_a_fold_on_intact_training_trials_and_one_thread(epochs, spy):
    with threadpool_limits(2):
        table = predict_missing(spy, epochs, cv=3, kinds=["random", "patch"])
        assert max(pool["num_threads"] for pool in threadpool_info()) == 2
    for (seen, n_threads), (_, rows) in zip(spy.fits, table.groupby("fold"), strict=True):
        assert np.array_equal(seen, np.delete(epochs.get_data(), rows["trial"].unique(), axis=0))
        assert n_threads == 1
    lost = {tuple(np.array(NAMES)[~mask]) for mask in spy.masks}
    assert lost == set(table["missing"])


def test_every_model_meets_the_same_masks(epochs):
    models = {"a": make_csp_lda(), "b": make_tangent_space()}
    table = predict_missing(models, epochs, cv=2, kinds=["random", "regional", "patch"], n_draws=2)
    first, second = (rows["missing"].tolist() for _, rows in table.groupby("model"))
    assert first == second
    assert table.groupby("rate")["n_missing"].unique().explode().tolist() == [0, 2, 4, 6]
    assert (table["missing"].map(len) == table["n_missing"]).all()
    fewer = predict_missing(make_csp_lda(), epochs, cv=2, rates=[0.5], n_draws=2)
    same = table.query("model == 'a' and loss == 'random' and rate == 0.5")
    assert fewer["missing"].tolist() == same["missing"].tolist()


def test_agrees_with_scikit_learn_and_with_marking_channels_bad(epochs):
    y, model = epochs.events[:, 2], make_tangent_space()
    table = predict_missing(model, epochs, y, cv=3, rates=[0], electrodes=[["c3", "C4"]])
    intact, damaged = (table[table["loss"] == loss] for loss in ("random", "C3 C4"))
    expected = cross_val_predict(model, epochs, y, cv=3)
    assert np.array_equal(intact.sort_values("trial")["predicted"], expected)
    marked = epochs.copy()
    marked.info["bads"] = ["C3", "C4"]
    for fold, (train, test) in enumerate(make_splits(3, y)):
        expected = model.fit(epochs[train], y[train]).predict(marked[test])
        assert np.array_equal(damaged[damaged["fold"] == fold]["predicted"], expected)


def test_takes_our_models_and_others_and_says_how_each_was_repaired(epochs, capfd):
    bare = make_pipeline(CSP(2), LinearDiscriminantAnalysis())
    models = {
        "own": TriRouterClassifier(),
        "fill": bare,
        "refit": make_csp_lda("refit"),
        "spline": GridSearchCV(make_csp_lda("spline"), {"epochstoarray__h_freq": [30]}, cv=2),
    }
    epochs = epochs.copy().filter(8, 30, method="iir", verbose="error")
    before = epochs.get_data()
    scores = evaluate(models, epochs, cv=2, rates=[0, 0.5], n_draws=1, verbose=False)
    assert (scores["model"] == scores["repair"]).all()
    assert (scores.query("rate == 0")["accuracy"] > scores["chance_bound"].max()).all()
    assert np.array_equal(epochs.get_data(), before)
    assert not hasattr(bare[-1], "coef_")
    assert capfd.readouterr() == ("", "")


def test_a_pipeline_that_only_zeroes_is_labelled_so(epochs, spy):
    assert set(evaluate(make_pipeline(ChannelDropout(), spy), epochs, cv=2)["repair"]) == {"zero"}


def test_a_list_may_differ_in_order_spelling_codes_and_bad_channels(epochs):
    other = simulate(random_state=1)
    settings = {"days": [1, 2], "cv": "day-to-day", "rates": [0, 0.5]}
    other.info["bads"] = ["Oz"]
    expected = predict_missing(make_csp_lda(), [epochs, other], **settings)
    other.reorder_channels(NAMES[::-1]).rename_channels(lambda name: f"EEG {name.upper()}-REF")
    other.events[:, 2] = 3 - other.events[:, 2]
    other.event_id = {"left_hand": 2, "right_hand": 1}
    table = predict_missing(make_csp_lda(), [epochs, other], **settings)
    pd.testing.assert_frame_equal(*(t.drop(columns="fit_time") for t in (table, expected)))
    assert "Oz" not in set(table["missing"].explode())


def test_a_trial_with_dead_channels_always_keeps_one(epochs, spy):
    data = epochs.get_data()
    data[3, 1:] = np.nan
    predict_missing(spy, data, epochs.events[:, 2], sfreq=160, rates=[0.9], cv=2)
    assert np.sum(spy.masks, axis=1).tolist() == [1] * len(spy.masks)


def test_results_do_not_depend_on_the_workers(epochs):
    distributed = pytest.importorskip("distributed")
    # Unseeded on purpose: the evaluation seeds them.
    forest = make_pipeline(LogBandpower(), RandomForestClassifier(3))
    models = {"forest": forest, "ours": TriRouterClassifier(n_passes=2)}

    def run(n_jobs):
        table = predict_missing(models, epochs, cv=2, n_draws=1, n_jobs=n_jobs)
        return table.drop(columns="fit_time")

    expected = run(None)
    pd.testing.assert_frame_equal(run(2), expected)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        distributed.LocalCluster(
            n_workers=1, processes=False, protocol="tcp", **options
        ) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        pd.testing.assert_frame_equal(run(2), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"y": [1, 2]}, "30 trials"),
        ({"subjects": [1, 2]}, "subjects must hold one value for each of 30"),
        ({"rates": [50]}, "below 1, got 50"),
        ({"kinds": "blob"}, "kind must be one of"),
        ({"electrodes": ["C9"]}, "'C9' is neither"),
        ({"electrodes": [NAMES]}, "leaves no channel"),
        ({"rates": []}, "Nothing to evaluate"),
    ],
)
def test_mistakes_are_named(epochs, settings, message):
    with pytest.raises(ValueError, match=message):
        evaluate(make_csp_lda(), epochs, **settings)


def test_input_that_does_not_describe_itself_is_refused(epochs):
    with pytest.raises(ValueError, match="Pass sfreq="):
        evaluate(make_csp_lda(), epochs.get_data(), epochs.events[:, 2])
    with pytest.raises(TypeError, match="Expected Epochs"):
        evaluate(make_csp_lda(), mne.io.RawArray(epochs.get_data()[0], epochs.info))


class GroupSpy(Spy):
    def fit(self, X, y, groups=None):
        self.fits.append(groups)
        self.classes_ = np.unique(y)
        return self


@pytest.mark.parametrize("routing", [False, True])
def test_a_model_trained_on_several_subjects_is_told_them(spy, routing):
    people = [simulate(random_state=seed)[:10] for seed in range(3)]
    settings = {"subjects": ["a", "b", "c"], "rates": [0]}
    with config_context(enable_metadata_routing=routing):
        for model in (GroupSpy(), make_pipeline(ChannelDropout(), GroupSpy())):
            evaluate(model, people, cv="leave-one-subject-out", **settings)
    assert ["".join(groups[::10]) for groups in spy.fits] == ["bc", "ac", "ab"] * 2


def test_separate_test_recordings(spy):
    parts = [simulate(random_state=seed)[:10] for seed in range(4)]
    settings = {"subjects": ["a", "b", "a", "c"], "rates": [0]}
    table = predict_missing(spy, parts, test=[False, False, True, True], **settings)
    assert table["trial"].tolist() == list(range(20, 40))
    assert np.array_equal(spy.fits[0][0], parts[0].get_data())
    assert np.array_equal(spy.fits[1][0], np.vstack([p.get_data() for p in parts[:2]]))
    with pytest.raises(ValueError, match="True for some"):
        evaluate(spy, parts, test=[True] * 4)


def test_probabilities_are_scored_as_scikit_learn_scores_them(epochs, spy):
    y, model = epochs.events[:, 2], make_tangent_space("refit")
    expected = cross_val_predict(model, epochs, y, cv=3, method="predict_proba")
    ours, none = evaluate({"a": model, "b": spy}, epochs, y, cv=3, rates=[0]).to_dict("records")
    assert ours["log_loss"] == pytest.approx(log_loss(y, expected))
    assert ours["overconfidence"] == pytest.approx(expected.max(1).mean() - ours["accuracy"])
    assert np.isnan([none["log_loss"], none["calibration_error"]]).all()


def test_calibration_error_and_balanced_chance():
    label = np.repeat(["rare", "common"], [20, 80])
    table = pd.DataFrame({"label": label, "predicted": "common", "trial": range(100)}).assign(
        model="m", repair="own", subject=0, fold=0, loss="random", rate=0, n_missing=0, fit_time=0
    )
    # Too sure of 20 wrong trials, and too unsure of 80 right ones.
    table["confidence"] = np.where(label == "rare", 0.95, 0.75)
    scores = score_predictions(table).iloc[0]
    assert scores["calibration_error"] == pytest.approx(0.2 * 0.95 + 0.8 * 0.25)
    assert scores["overconfidence"] == pytest.approx(-0.01)
    assert scores[choose_metric(label)] == scores["balanced_chance"] == 0.5
    assert choose_metric([0, 1, 1, 0, 1]) == "accuracy"
    guesses = np.random.default_rng(0).random((4000, 100)) < 0.5
    lucky = (guesses[:, :20].mean(1) + guesses[:, 20:].mean(1)) / 2
    assert np.mean(lucky > scores["balanced_chance_bound"]) == pytest.approx(0.05, abs=0.015)


def test_recentring_replays_each_test_day_alone(epochs):
    days = [simulate(random_state=seed) for seed in (1, 2)]
    settings = {"days": [1, 2, 3], "test": [False, True, True], "rates": [0], "recentre": True}
    table = predict_missing(CovarianceClassifier(), [epochs, *days], **settings)
    model = CovarianceClassifier().fit(epochs)
    expected = np.vstack([replay(model, day) for day in days]).max(1)
    np.testing.assert_allclose(table["confidence"], expected, atol=1e-4)
    assert not np.allclose(expected, model.predict_proba(days).max(1), atol=1e-4)
