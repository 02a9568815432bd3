"""What both classifiers promise."""

import numpy as np
import pytest
import torch
from joblib import Parallel, delayed
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

from mne_route import load, save


def test_defaults_learn_from_the_event_codes(classifier, held_out):
    assert classifier.score(held_out) > 0.9
    assert_allclose(classifier.predict_proba(held_out).sum(1), 1)


def test_random_state_decides_everything(Classifier, classifier, calibration, held_out):
    def run(seed):
        return Classifier(random_state=seed).fit(calibration).predict_proba(held_out)

    state = torch.get_rng_state()
    first, second, other = Parallel(3, backend="threading")(map(delayed(run), (0, 0, 1)))
    assert_array_equal(first, classifier.predict_proba(held_out))
    assert_array_equal(first, second)
    assert not np.array_equal(first, other)
    assert torch.equal(torch.get_rng_state(), state)


def test_fit_forgets_but_a_failed_fit_does_not(Classifier, classifier, simulate, held_out):
    model = Classifier(random_state=0).fit(simulate(12, n_classes=3, ch_names=3)).fit(simulate(40))
    with pytest.raises(ValueError, match="y has 3 entries, but there are 12 trials"):
        model.fit(simulate(12, ch_names=3), [0, 1, 0])
    assert_array_equal(model.predict_proba(held_out), classifier.predict_proba(held_out))


@pytest.mark.parametrize("names", [["right", "left"], [770, -3], [True, False]])
def test_labels_come_back_as_given(Classifier, calibration, held_out, names):
    y, y_test = (np.take(names, epochs.events[:, 2] - 1) for epochs in (calibration, held_out))
    assert np.mean(Classifier().fit(calibration, list(y)).predict(held_out) == y_test) > 0.85


def test_unbalanced_and_sorted_classes(Classifier, simulate, held_out):
    epochs = simulate(80)
    first, second = (np.flatnonzero(epochs.events[:, 2] == code) for code in (1, 2))
    assert Classifier(random_state=0).fit(epochs[[*first, *second[:8]]]).score(held_out) > 0.8
    assert Classifier(random_state=0).fit(epochs[[*first, *second]]).score(held_out) > 0.9


def test_a_rare_class_is_not_passed_over(Classifier, simulate):
    epochs = simulate(260, ch_names=None, effect=0.3)
    first, second = (np.flatnonzero(epochs.events[:60, 2] == code) for code in (1, 2))
    model = Classifier(random_state=0).fit(epochs[np.union1d(first[:24], second[:8])])
    assert 0.2 < np.mean(model.predict(epochs[60:]) == 2) < 0.6


def test_ten_trials_train(Classifier, simulate, held_out):
    assert Classifier(random_state=0).fit(simulate(10)).score(held_out) > 0.7


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1] * 10, "only one class"),
        ([0, 1, 0, 1], "Too few trials"),
        (["a"] * 9 + ["b"], "Too few trials of class 'b'"),
        (np.linspace(0, 1, 10), "continuous"),
        ([0, 1] * 4 + [np.nan] * 2, "NaN"),
    ],
)
def test_unusable_labels_are_named(Classifier, calibration, y, message):
    with pytest.raises(ValueError, match=message):
        Classifier().fit(calibration[: len(y)], y)


def test_shuffled_labels_give_chance_and_doubt(Classifier, simulate):
    epochs = simulate(200)
    y = np.random.default_rng(0).permutation(epochs.events[:, 2])
    assert cross_val_score(Classifier(random_state=0), epochs, y, cv=3).mean() == pytest.approx(
        0.5, abs=0.1
    )
    model = Classifier(random_state=0).fit(epochs[:100], y[:100])
    assert model.predict_proba(epochs[100:]).max(1).mean() < 0.62


@pytest.mark.parametrize("ch_names", [["C3"], ["C3", "Cz", "C4"], 40])
def test_any_cap_works(Classifier, simulate, ch_names):
    epochs = simulate(90, ch_names=ch_names)
    assert Classifier(random_state=0).fit(epochs[:50]).score(epochs[50:]) > 0.75


@pytest.mark.parametrize("freq", [6, 35])
def test_rhythms_outside_mu_and_beta_are_read(Classifier, freq):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(80, 8, 320)), rng.permutation(80) % 2
    X[y == 1, 0] += np.sin(2 * np.pi * (freq * np.arange(320) / 160 + rng.random((40, 1))))
    assert Classifier(sfreq=160, random_state=0).fit(X[:50], y[:50]).score(X[50:], y[50:]) > 0.85


def test_white_noise_leaves_a_wide_band_whole(Classifier):
    X = np.random.default_rng(0).normal(size=(12, 3, 2000))
    assert Classifier(h_freq=None, sfreq=1000).fit(X, np.arange(12) % 2).band_ == (4, 480)


def test_one_very_noisy_training_channel_does_not_hide_the_rest(Classifier, simulate):
    epochs = simulate(70)
    epochs.get_data(copy=False)[:, 0] += np.random.default_rng(0).normal(0, 0.1, (70, 320))
    assert Classifier(random_state=0).fit(epochs[:40]).score(epochs[40:]) > 0.85


def test_slow_waves_are_read_only_if_asked_for(Classifier, simulate):
    epochs = simulate(140, effect=0)
    wave = 2e-5 * np.exp(-(((epochs.times - 0.6) / 0.2) ** 2))
    epochs.get_data(copy=False)[epochs.events[:, 2] == 1, 0] += wave
    default, slow = (Classifier(l_freq, random_state=0).fit(epochs[:60]) for l_freq in (4, 1))
    assert default.score(epochs[60:]) < 0.65
    assert slow.score(epochs[60:]) > 0.85


def test_the_model_holds_no_trials_and_prediction_changes_nothing(Classifier, classifier, simulate):
    def size(model):
        return sum(t.numel() for t in (*model.module_.parameters(), *model.module_.buffers()))

    assert size(Classifier().fit(simulate(120))) == size(classifier)
    before = {name: value.clone() for name, value in classifier.module_.state_dict().items()}
    classifier.predict(simulate(10, subject=3).drop_channels("C3"))
    torch.testing.assert_close(classifier.module_.state_dict(), before, rtol=0, atol=0)


def test_shifted_crops_narrow_the_window(Classifier, simulate):
    epochs = simulate(70, duration=3.0)
    model = Classifier(max_shift=0.5, random_state=0).fit(epochs[:40])
    assert (model.layout_.tmin, model.layout_.n_times) == (0.5, 320)
    assert model.score(epochs[40:].get_data()[..., -320:], epochs.events[40:, 2]) > 0.85


def test_training_on_a_gpu_or_an_error_without_one(Classifier, calibration, held_out):
    if torch.cuda.is_available():
        assert Classifier(device="cuda", random_state=0).fit(calibration).score(held_out) > 0.9
    else:
        with pytest.raises(ValueError, match="no CUDA GPU"):
            Classifier(device="cuda").fit(calibration)


def test_torchs_default_type_does_not_matter(AnyClassifier, calibration, held_out, tmp_path):
    expected = AnyClassifier(random_state=0).fit(calibration)
    held_out.info["bads"] = ["C3"]
    torch.set_default_dtype(torch.float64)
    try:
        save(AnyClassifier(random_state=0).fit(calibration), tmp_path / "model")
        probabilities = load(tmp_path / "model").predict_proba(held_out)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert_array_equal(probabilities, expected.predict_proba(held_out))
