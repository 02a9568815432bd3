import matplotlib.pyplot as plt
import mne
import numpy as np
import pandas as pd
import pytest

from mne_route import viz
from mne_route.datasets import simulate_motor_imagery
from mne_route.evaluation import make_csp_lda, predict_missing, score_predictions

AWKWARD = r"_cost $\nope$"


@pytest.fixture(scope="module")
def predictions():
    epochs = simulate_motor_imagery(60, ch_names=6, duration=2, random_state=0)
    y = np.array([AWKWARD, "right"])[epochs.events[:, 2] - 1]
    models = {"plain": make_csp_lda(), AWKWARD: make_csp_lda(l_freq=4)}
    subjects = np.repeat([1, 2, 3], 20)
    return predict_missing(models, epochs, y, subjects=subjects, cv=2, rates=[0, 0.5], n_draws=1)


@pytest.fixture(scope="module")
def scores(predictions):
    return score_predictions(predictions)


def legend(ax):
    return [text.get_text().strip().replace(r"\$", "$") for text in ax.get_legend().get_texts()]


def test_the_curve_shows_the_mean_its_spread_and_chance(scores):
    figure, ax = plt.subplots()
    assert viz.plot_robustness(scores, axes=ax, show=False) is figure
    own = 100 * scores[scores["model"] == "plain"].groupby("rate")["accuracy"].agg(["mean", "std"])
    np.testing.assert_allclose(ax.lines[0].get_xydata(), np.c_[[0, 50], own["mean"]])
    band = ax.collections[0].get_paths()[0].vertices
    assert band[:, 1].max() == pytest.approx((own["mean"] + own["std"]).max())
    assert ax.lines[2].get_ydata()[0] == pytest.approx(100 * scores["chance"].mean())
    assert legend(ax) == ["plain", AWKWARD, "Chance", "Chance bound, 20 trials"]
    assert ax.get_ylabel() == "Accuracy (%)"


def test_one_subject_is_spread_over_folds(scores):
    (ax,) = viz.plot_robustness(scores[scores["subject"] == 1]).axes
    assert "over folds" in ax.get_legend().get_title().get_text()
    (ax,) = viz.plot_robustness(scores[scores["subject"] == 1], metric="kappa").axes
    assert ax.get_legend().get_title().get_text() == ""
    assert ax.lines[2].get_ydata()[0] == 0


def test_each_subject_has_a_line(scores):
    (ax,) = viz.plot_paired(scores, rate=0.5).axes
    expected = 100 * scores.query("rate == 0.5 and subject == 2")["accuracy"]
    np.testing.assert_allclose(ax.lines[1].get_ydata(), expected)
    with pytest.raises(ValueError, match=r"no rate 50, only 0\.0, 0\.5"):
        viz.plot_paired(scores, rate=50)


def test_confusion_rows_are_the_true_classes(predictions):
    ax = viz.plot_confusion(predictions).axes[0]
    rows = predictions.query("model == 'plain' and rate == 0 and label == 'right'")
    assert ax.images[0].get_array()[1, 0] == pytest.approx(
        100 * np.mean(rows["predicted"] != "right")
    )
    with pytest.raises(ValueError, match="needs 2 axes"):
        viz.plot_confusion(predictions, axes=ax)


def test_the_wrong_table_is_named(predictions, scores):
    with pytest.raises(ValueError, match="from evaluate"):
        viz.plot_robustness(predictions)
    with pytest.raises(ValueError, match="from predict_missing"):
        viz.plot_confusion(scores)


@pytest.mark.parametrize("names", [["C3..", "EEG Cz-REF", "c4"], ["C3", "Fz", "T4", "Pz", "Cz"]])
def test_standard_names_are_enough_for_a_scalp_map(names):
    table = pd.DataFrame({"electrode": names, "probability_cost": np.eye(len(names))[0] / 10})
    ax = viz.plot_electrode_importance(table).axes[0]
    image = ax.images[0]
    (hot,) = [patch for patch in ax.patches if patch.get_facecolor() == image.to_rgba(10)]
    assert hot.get_xy()[:, 0].mean() < -0.02
    assert image.get_clim() == (-10, 10)


def test_other_names_need_positions():
    names = [AWKWARD, "b", "c", "d"]
    table = pd.DataFrame({"electrode": names, "probability_cost": [0.1, 0, 0, 0]})
    with pytest.raises(ValueError, match="set_montage"):
        viz.plot_electrode_importance(table)
    info = simulate_motor_imagery(2, ch_names=4).info
    mne.rename_channels(info, dict(zip(info.ch_names, names, strict=True)))
    assert len(viz.plot_electrode_importance(table, info).axes[0].texts) == 4


def test_other_scores_and_a_confound_are_shown(scores):
    flagged = scores.assign(confounded=True, balanced_chance=0.25, log_loss=3.0)
    (ax,) = viz.plot_robustness(flagged, metric="balanced_accuracy").axes
    assert ax.lines[2].get_ydata()[0] == 25
    assert "confounded with time" in ax.texts[0].get_text()
    assert viz.plot_robustness(flagged, metric="log_loss").axes[0].get_ylim()[1] > 3
