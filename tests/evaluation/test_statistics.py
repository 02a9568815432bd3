import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mne_route.evaluation import chance_level, compare_models, score_predictions


@pytest.mark.parametrize(
    ("n_classes", "n_trials", "bound"),
    [(2, 20, 0.7), (2, 40, 0.625), (2, 100, 0.58), (4, 100, 0.32)],
)
def test_chance_bounds_are_the_binomial_ones(n_classes, n_trials, bound):
    assert chance_level(np.arange(n_trials) % n_classes) == pytest.approx((1 / n_classes, bound))


def test_metrics_match_a_worked_example_and_draws_do_not_add_trials():
    once = pd.DataFrame({"label": list("aaaaaabbbb"), "predicted": list("aaaaabaabb")})
    once = once.assign(model="m", repair="own", subject=1, loss="random", rate=0.5, n_missing=2)
    once = once.assign(trial=range(10), fold=[0] * 5 + [1] * 5, fit_time=1.0)
    (row,) = score_predictions(pd.concat([once, once])).to_dict("records")
    expected = {
        "accuracy": 0.7,
        "accuracy_std": np.std([1, 0.4], ddof=1),
        "balanced_accuracy": (5 / 6 + 2 / 4) / 2,
        "f1_macro": (10 / 13 + 4 / 7) / 2,
        "kappa": (0.7 - 0.54) / (1 - 0.54),
        "n_trials": 10,
        "chance": 0.6,
        "chance_bound": 0.8,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert score_predictions(once, by="fold")["accuracy"].tolist() == [1, 0.4]


def tidy(**models):
    table = pd.DataFrame(models).rename_axis("subject").reset_index()
    return table.melt("subject", var_name="model", value_name="accuracy")


def test_matches_fishers_exact_result_for_darwins_plants():
    heights = np.array([49, -67, 8, 16, 6, 23, 28, 41, 14, 29, 56, 24, 75, 60, -48]) / 1000
    (test,) = compare_models(tidy(a=heights + 0.5, b=0.5), n_permutations=2**15).to_dict("records")
    assert test["p_value"] == pytest.approx(1726 / 2**15)
    t_test = stats.ttest_1samp(heights, 0)
    assert test["effect_size"] == pytest.approx(t_test.statistic / np.sqrt(15))
    assert (test["ci_low"], test["ci_high"]) == pytest.approx(tuple(t_test.confidence_interval()))


def test_holm_steps_down_over_the_whole_table():
    ours = np.linspace(0.7, 0.8, 6)
    scores = tidy(ours=ours, same=ours, far=0.5, near=ours - [-0.01, 0.02, 0.03, 0.04, 0.05, 0.06])
    tests = compare_models(scores, "ours")
    assert tests["other"].tolist() == ["same", "far", "near"]
    assert tests["p_value"].tolist() == pytest.approx([1, 2 / 64, 4 / 64])
    assert tests["p_holm"].tolist() == pytest.approx([1, 6 / 64, 8 / 64])
    twice = compare_models(pd.concat([scores.assign(rate=0), scores.assign(rate=0.5)]), "ours")
    assert twice["p_holm"].tolist() == pytest.approx([1, 12 / 64, 16 / 64] * 2)


def test_pairs_by_subject_whatever_the_order_and_never_by_fold():
    scores = tidy(a=[0.9, 0.6, 0.7], b=[0.8, 0.4, 0.4])
    shuffled = pd.concat([scores] * 5).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(compare_models(shuffled, "a"), compare_models(scores))
    with pytest.raises(ValueError, match="two subjects or more"):
        compare_models(shuffled[shuffled["subject"] == 0])
    with pytest.raises(ValueError, match="reference among them"):
        compare_models(scores, "c")
