import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from mne_route import LogBandpower, TriRouterClassifier
from mne_route.datasets import simulate_motor_imagery
from mne_route.evaluation import electrode_importance, make_splits, select_electrodes


@pytest.fixture(scope="module")
def epochs():
    names = ["Fp1", "Fp2", "C3", "C4", "O1", "O2"]
    return simulate_motor_imagery(80, ch_names=names, duration=2, effect=0.6, random_state=0)


def test_the_motor_electrodes_matter_most(epochs):
    table = electrode_importance(TriRouterClassifier(), epochs, cv=2)
    assert table["electrode"].tolist() == epochs.ch_names
    assert set(table.nlargest(2, "probability_cost")["electrode"]) == {"C3", "C4"}


def test_a_model_without_probabilities_is_judged_by_its_hits(epochs):
    model = make_pipeline(LogBandpower(), RidgeClassifier())
    table = electrode_importance(model, epochs, cv=2, subjects=np.repeat(["a", "b"], 40))
    assert len(table) == 12
    assert table["accuracy_cost"].max() > 0
    assert table["accuracy_cost"].equals(table["probability_cost"])


def test_caps_are_found_without_the_test_labels(epochs):
    y = epochs.events[:, 2].copy()
    cv = make_splits(3, y)[:1]
    caps = select_electrodes(TriRouterClassifier(), epochs, y, sizes=[1, 2, 6], cv=cv)
    assert caps["electrodes"][0] in {("C3",), ("C4",)}
    assert caps["accuracy"][1] > caps["chance_bound"][1]
    assert caps["accuracy"][2] == caps["full_accuracy"][2]
    y[cv[0][1]] = 3 - y[cv[0][1]]
    flipped = select_electrodes(TriRouterClassifier(), epochs, y, sizes=[1, 2, 6], cv=cv)
    assert flipped["electrodes"].equals(caps["electrodes"])
    np.testing.assert_allclose(flipped["accuracy"], 1 - caps["accuracy"])


def test_a_cap_cannot_outgrow_the_recording(epochs):
    with pytest.raises(ValueError, match="the 6 live electrodes"):
        select_electrodes(TriRouterClassifier(), epochs, sizes=7)
