"""Groups, adaptation and fine-tuning."""

import mne
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneGroupOut, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline

from mne_route import EpochsToArray, adapt, save
from mne_route.decoding import base


@pytest.fixture(scope="module")
def people(simulate):
    epochs = mne.concatenate_epochs([simulate(30, subject=s, random_state=s) for s in range(3)])
    return epochs, epochs.events[:, 2], np.repeat(["ann", "bo", "cy"], 30)


@pytest.fixture(scope="module")
def source(Classifier, simulate, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "source.safetensors"
    save(Classifier(random_state=0).fit(simulate(200, effect=0.3, random_state=7)), path)
    return path


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_groups_reach_fit_and_stay_whole(Classifier, people, monkeypatch, routing, in_pipeline):
    (epochs, y, groups), folds, assign = people, [], base.assign_folds
    monkeypatch.setattr(
        base, "assign_folds", lambda *args: folds.append(assign(*args)) or folds[-1]
    )
    model = Classifier(random_state=0)
    if in_pipeline:
        model = Pipeline([("gate", EpochsToArray()), ("last", model)])
    key = "last__groups" if in_pipeline and not routing else "groups"
    arguments = {"params": {key: groups}} | ({} if routing else {"groups": groups})
    with sklearn.config_context(enable_metadata_routing=routing):
        scores = cross_validate(model, epochs, y, cv=LeaveOneGroupOut(), **arguments)["test_score"]
    assert scores.mean() > 0.65
    assert [fold.diff().count_nonzero() for fold in folds] == [1, 1, 1]


def test_groups_of_one_class_keep_their_difference(Classifier, calibration, held_out):
    groups = 2 * calibration.events[:, 2] + np.arange(40) // 20
    assert Classifier(random_state=0).fit(calibration, groups=groups).score(held_out) > 0.85


@pytest.mark.parametrize("bads", [[], ["Cz"]])
def test_adapt_mends_a_change_of_gain(classifier, held_out, bads):
    before = classifier.predict_proba(held_out)
    changed = held_out.copy().apply_function(lambda x: 2.5 * x, picks=["C3", "CP3"])
    changed.info["bads"] = bads
    assert classifier.score(changed) < 0.8
    assert adapt(classifier, changed[:16]).score(changed) > 0.85
    assert_array_equal(classifier.predict_proba(held_out), before)


def test_adapt_takes_a_pipeline_and_reads_no_labels(Classifier, calibration, held_out):
    model = make_pipeline(EpochsToArray(6, 35), Classifier(random_state=0)).fit(calibration)
    first, second = (
        adapt(model, X).predict_proba(held_out) for X in (held_out, held_out.get_data())
    )
    assert_array_equal(first, second)
    assert not np.array_equal(first, model.predict_proba(held_out))
    with pytest.raises(TypeError, match="EpochsToArray"):
        adapt(model[0], held_out)


@pytest.mark.parametrize(
    "change",
    [
        lambda epochs: epochs,
        lambda epochs: epochs.pick(["CP4", "C4", "Cz", "C3", "CP3"]),
        lambda epochs: epochs.resample(250),
    ],
    ids=["same", "smaller cap", "other rate"],
)
def test_fine_tuning_beats_few_own_trials(Classifier, source, simulate, change):
    epochs, content = change(simulate(210, effect=0.3, random_state=8)), source.read_bytes()
    tuned, own = (
        clone(Classifier(pretrained=p, random_state=0)).fit(epochs[:10]) for p in (source, None)
    )
    y = epochs.events[10:, 2]
    assert tuned.score(epochs[10:]) > own.score(epochs[10:])
    assert log_loss(y, tuned.predict_proba(epochs[10:])) < log_loss(
        y, own.predict_proba(epochs[10:])
    )
    assert source.read_bytes() == content


def test_fine_tuning_for_other_classes(Classifier, source, simulate):
    epochs = simulate(120, n_classes=3)
    y = np.take(["c", "a", "b"], epochs.events[:, 2] - 1)
    model = Classifier(pretrained=source, random_state=0).fit(epochs[:60], y[:60])
    assert model.score(epochs[60:], y[60:]) > 0.8


def test_pretrained_must_be_the_same_classifier(Classifier, calibration, tmp_path):
    save(EpochsToArray().fit(calibration), path := tmp_path / "step.safetensors")
    with pytest.raises(ValueError, match="holds a EpochsToArray"):
        Classifier(pretrained=path).fit(calibration)
