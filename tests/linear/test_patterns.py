"""Patterns, bands and times, on simulated trials whose sources are known."""

from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from mne_route import CovarianceClassifier, TriRouterClassifier, load, save
from mne_route.datasets.head import make_head

FORMAT_1 = Path(__file__).parents[1] / "model_files" / "format1"


def likeness(patterns, sources):
    """Give each source's best correlation with a pattern."""
    return abs(np.corrcoef(sources, patterns)[: len(sources), len(sources) :]).max(1)


def true_sources(epochs, count):
    return make_head(epochs.ch_names, np.random.default_rng(0)).rhythms.T[:count]


@pytest.fixture(scope="module")
def fitted(simulate):
    return CovarianceClassifier().fit(simulate(40))


@pytest.fixture(autouse=True)
def close_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize(("ch_names", "n_classes"), [(None, 2), (None, 4), (40, 2)])
def test_the_leading_patterns_are_the_true_sources(simulate, ch_names, n_classes):
    epochs = simulate(80, ch_names=ch_names, n_classes=n_classes)
    patterns = CovarianceClassifier().fit(epochs).patterns_
    assert patterns.shape[1] == len(epochs.ch_names)
    assert likeness(patterns[:n_classes], true_sources(epochs, n_classes)).min() > 0.95
    assert (np.diff(np.linalg.norm(patterns, axis=1)) <= 1e-6).all()


def test_the_networks_give_their_linear_part_also_after_loading(classifier, calibration, tmp_path):
    assert likeness(classifier.patterns_[:2], true_sources(calibration, 2)).min() > 0.95
    save(classifier, tmp_path / "model")
    np.testing.assert_allclose(load(tmp_path / "model").patterns_, classifier.patterns_, atol=1e-5)


@pytest.mark.parametrize("name", ["trirouter", "dmbedn"])
def test_format_1_files_have_patterns_over_the_hand_areas(name):
    model = load(FORMAT_1 / f"{name}.safetensors")
    assert model.ch_names_[model.patterns_[0].argmax()] in ("C3", "C4")


def test_a_slow_wave_gives_its_own_pattern(simulate, rebuild):
    epochs = simulate(60, effect=0.0)
    source = np.linspace(-1, 2, len(epochs.ch_names))
    wave = 2e-5 * np.outer(source, np.exp(-(((epochs.times - 0.5) / 0.15) ** 2)))
    data = epochs.get_data() + (epochs.events[:, 2, None, None] - 1.5) * 2 * wave
    model = CovarianceClassifier(l_freq=1).fit(rebuild(epochs, data))
    assert likeness(model.patterns_[:1], source[None]) > 0.95


def test_without_a_linear_model_the_error_says_so(calibration):
    with pytest.raises(NotFittedError):
        CovarianceClassifier().plot_patterns()
    model = TriRouterClassifier(linear=False, n_passes=1).fit(calibration)
    assert not hasattr(model, "patterns_")
    for call in (model.plot_patterns, lambda: model.rank_bands_and_times(calibration)):
        with pytest.raises(AttributeError, match="linear=True"):
            call()


def test_plots_take_the_arguments_of_csp(fitted, calibration):
    figure = fitted.plot_patterns(calibration.info, [0, 1], ch_type="eeg", size=1.5, show=False)
    assert [ax.get_title() for ax in figure.axes[:2]] == ["Pattern 0", "Pattern 1"]
    figure = fitted.plot_patterns(components=1, name_format="CSP%01d", colorbar=False, show=False)
    assert [ax.get_title() for ax in figure.axes] == ["CSP1"]
    with pytest.raises(ValueError, match="components must be from 0"):
        fitted.plot_patterns(components=[20])


def test_a_model_of_bare_arrays_is_drawn_with_an_info(calibration):
    model = CovarianceClassifier(sfreq=160).fit(calibration.get_data(), calibration.events[:, 2])
    with pytest.raises(ValueError, match="position or a standard name"):
        model.plot_patterns(show=False)
    figure = model.plot_patterns(calibration.info, 0, colorbar=False, show=False)
    image = figure.axes[0].images[0].get_array()
    on_the_right = np.unravel_index(image.argmax(), image.shape)[1] > image.shape[1] / 2
    assert on_the_right == (calibration.ch_names[model.patterns_[0].argmax()] in ("C4", "CP4"))


def test_a_burst_is_found_in_its_band_and_window(simulate):
    def with_burst(seed):
        epochs = simulate(60, effect=0.0, duration=4.0, random_state=seed)
        phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, (60, 1))
        burst = np.sin(2 * np.pi * 27 * epochs.times + phases) * (abs(epochs.times - 2.75) < 0.25)
        data = epochs.get_data()
        data[:, 2] += 3e-5 * burst * (epochs.events[:, 2:] == 1)
        return mne.EpochsArray(data, epochs.info, epochs.events)

    later = with_burst(1)
    later.info["bads"] = ["Fz"]
    table = CovarianceClassifier().fit(with_burst(0)).rank_bands_and_times(later)
    best = table.loc[table.groupby("axis")["cost"].idxmax()]
    assert best[["start", "stop"]].to_numpy().tolist() == [[24, 30], [2.5, 3.0]]
    assert table["cost"].drop(best.index).abs().max() < 0.3 * best["cost"].min()


def test_ranking_needs_two_classes(fitted, held_out):
    with pytest.raises(ValueError, match="at least two of the classes"):
        fitted.rank_bands_and_times(held_out["left_hand"])
