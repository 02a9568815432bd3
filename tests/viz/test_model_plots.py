import mne
import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import davies_bouldin_score
from sklearn.pipeline import make_pipeline

from mne_route import (
    BandRouteDenoiser,
    DMBEDNClassifier,
    EpochsToArray,
    LogBandpower,
    TriRouterClassifier,
    viz,
)
from mne_route.datasets import simulate_motor_imagery
from mne_route.denoising import BANDS
from mne_route.evaluation import correlate_fusion_weights


@pytest.fixture(scope="module")
def epochs():
    return simulate_motor_imagery(24, ch_names=12, duration=2, blinks=1, random_state=0)


@pytest.fixture(scope="module")
def trirouter(epochs):
    return make_pipeline(EpochsToArray(), TriRouterClassifier(random_state=0)).fit(epochs)


@pytest.fixture(scope="module")
def dmbedn(epochs):
    return DMBEDNClassifier(n_passes=2, random_state=0).fit(epochs)


@pytest.fixture(params=["epochs", "raw"])
def recording(request, epochs):
    inst = epochs.copy()
    if request.param == "raw":
        inst = mne.io.RawArray(np.hstack(epochs.get_data()), inst.info, first_samp=500)
    inst.info["bads"] = ["Cz"]
    return inst.set_channel_types({inst.ch_names[0]: "eog"})


def test_router_weights_add_up(trirouter):
    (ax,) = viz.plot_router_weights(trirouter).axes
    assert [line.get_label() for line in ax.lines] == trirouter[-1].paths_
    np.testing.assert_allclose(np.sum([line.get_ydata() for line in ax.lines], 0), 1, atol=1e-5)


def test_completion_is_drawn_on_the_scale_of_the_truth(trirouter, epochs):
    figure = viz.plot_completed_band_power(trirouter, epochs, ["C3", "cz"])
    measured, completed = np.reshape([ax for ax in figure.axes if ax.images], (2, -1))
    assert len(measured) == len(trirouter[-1].bands_)
    for truth, guess in zip(measured, completed, strict=True):
        assert truth.images[0].get_clim() == guess.images[0].get_clim()
    colours = [[patch.get_facecolor() for patch in ax.patches] for ax in (truth, guess)]
    assert 1 <= np.not_equal(*colours).any(1).sum() <= 2


def test_a_plot_names_what_the_model_lacks(trirouter):
    with pytest.raises(TypeError, match=r"get_gabor_filters.*TriRouterClassifier lacks"):
        viz.plot_gabor_filters(trirouter)


def test_traces_and_spectra_show_the_change_in_microvolts(recording):
    halved = recording.copy().apply_function(lambda x: x / 2)
    (ax,) = viz.plot_denoised_traces(recording, halved, picks=["C4"], start=3, epoch=1).axes
    is_raw = isinstance(recording, mne.io.BaseRaw)
    signal = recording.get_data(["C4"])
    signal = signal[0, 480:2080] if is_raw else signal[1, 0]
    before, after = ax.lines
    np.testing.assert_allclose(before.get_ydata() - after.get_ydata(), 1e6 * signal / 2, atol=1e-9)
    assert before.get_xdata()[0] == (3 if is_raw else 0)
    assert len(viz.plot_denoised_traces(recording, halved).axes[0].lines) == 16
    before, after = viz.plot_denoised_spectra(recording, halved).axes[0].lines
    np.testing.assert_allclose(before.get_ydata() - after.get_ydata(), 20 * np.log10(2))
    with pytest.raises(ValueError, match="same channels and times"):
        viz.plot_denoised_traces(recording, halved.crop(0, 1))


def test_gates_are_those_of_the_picked_channel(recording):
    denoiser, recording = BandRouteDenoiser(), recording.crop(0, 1.9)
    shown = viz.plot_gates(denoiser, recording, picks=["C4"]).axes[0].collections[0].get_array()
    gates = denoiser.get_gates(recording)[0]
    gates = gates.reshape(-1, *gates.shape[-3:])[0, recording.ch_names.index("C4") - 1]
    assert len(shown) == len(BANDS)
    np.testing.assert_allclose(shown, gates, atol=1e-4)


def test_fusion_weights_by_class_and_against_band_power(dmbedn, epochs):
    (ax,) = viz.plot_fusion_weights(dmbedn, epochs).axes
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["left_hand", "right_hand"]
    assert len(ax.patches) == 2 * len(dmbedn.branches_)
    table = correlate_fusion_weights(dmbedn, epochs)
    mu = LogBandpower({"mu": (8, 13)}).fit_transform(epochs).mean(1)
    expected = [spearmanr(weight, mu).statistic for weight in dmbedn.get_fusion_weights(epochs).T]
    np.testing.assert_allclose(table[table["band"] == "mu"]["rho"], expected)
    image = viz.plot_fusion_correlation(dmbedn, epochs).axes[0].images[0]
    np.testing.assert_allclose(image.get_array().ravel(), table["rho"])


def test_gabor_filters_peak_at_their_centres(dmbedn):
    peaks = [
        line.get_xdata()[line.get_ydata().argmax()]
        for line in viz.plot_gabor_filters(dmbedn).axes[0].lines
    ]
    np.testing.assert_allclose(peaks, np.sort(dmbedn.get_gabor_filters()[0]), atol=0.2)


def test_the_index_is_that_of_the_embeddings_not_of_the_picture(dmbedn, epochs):
    (ax,) = viz.plot_embeddings(dmbedn, epochs).axes
    index = davies_bouldin_score(dmbedn.get_embeddings(epochs), epochs.events[:, 2])
    assert ax.get_title().endswith(f"{index:.2f}")
    assert [len(dots.get_offsets()) for dots in ax.collections] == [12, 12]
