import pickle
import time

import mne
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from mne_route import (
    BandRouteDenoiser,
    CovarianceClassifier,
    DMBEDNClassifier,
    EpochsToArray,
    LogBandpower,
    LooseElectrodeDetector,
    TriRouterClassifier,
    replay,
)
from mne_route.datasets import simulate_motor_imagery
from mne_route.deploy import StreamingDecoder, StreamingDetector
from mne_route.evaluation import make_csp_lda

SFREQ, CUES = 160, np.arange(10) * 2.0
NAMES = ["FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4", "Pz"]


def simulate(n_epochs, seed, **options):
    options = {"ch_names": NAMES, "duration": 2, "effect": 0.6} | options
    return simulate_motor_imagery(n_epochs, random_state=seed, **options)


@pytest.fixture(scope="module")
def train():
    return simulate(40, 0)


@pytest.fixture(scope="module")
def trials():
    return simulate(len(CUES), 1)


@pytest.fixture(scope="module")
def model(train):
    return TriRouterClassifier(random_state=0).fit(train)


@pytest.fixture
def signal(trials):
    return np.hstack(trials.get_data())


def cued(decoder, signal, timestamps=None, cues=CUES):
    for cue in cues:
        decoder.cue(cue)
    return decoder.push(signal, timestamps)


def probabilities(decisions):
    return np.array([decision.probabilities for decision in decisions])


def problems(decisions):
    return {i: d.problem.split(":")[0] for i, d in enumerate(decisions) if d.label is None}


@pytest.mark.parametrize(
    "make",
    [
        lambda: DMBEDNClassifier(random_state=0),
        lambda: make_pipeline(LooseElectrodeDetector(), BandRouteDenoiser(), TriRouterClassifier()),
        lambda: make_pipeline(EpochsToArray(tmin=0.5), "passthrough", CovarianceClassifier()),
        lambda: TriRouterClassifier(linear=False, n_passes=2),
        lambda: TriRouterClassifier(backbone=DMBEDNClassifier(), n_passes=1),
        lambda: GridSearchCV(make_csp_lda(), {"epochstoarray__l_freq": [8]}, cv=2),
    ],
)
def test_cued_decisions_are_the_offline_ones(train, trials, signal, make):
    model = make().fit(train, train.events[:, 2])
    decoder = StreamingDecoder(model, recentre=False)
    decisions = cued(decoder, signal)
    np.testing.assert_allclose(probabilities(decisions), model.predict_proba(trials), atol=1e-4)
    assert [decision.label for decision in decisions] == model.predict(trials).tolist()
    assert decoder.delay == trials.tmax
    np.testing.assert_allclose([d.time - d.cue for d in decisions], decoder.delay)
    if not isinstance(model, GridSearchCV):
        running = probabilities(cued(StreamingDecoder(model), signal))
        np.testing.assert_allclose(running, replay(model, trials), atol=1e-4)


def test_a_stream_recovers_from_a_change_of_gain_until_it_is_reset(model):
    trials = simulate(30, 2).apply_function(lambda x: 3 * x, picks=["C3", "CP3"])
    signal, cues = np.hstack(trials.get_data()), np.arange(30) * 2.0
    decoder = StreamingDecoder(model, step=0.5)
    decisions = cued(decoder, signal, cues=cues)
    after_cues = [d for d in decisions if d.cue is not None]
    np.testing.assert_allclose(probabilities(after_cues), replay(model, trials), atol=1e-4)
    assert np.mean([d.label for d in after_cues[10:]] == trials.events[10:, 2]) > 0.85
    distances = [d.distance for d in decisions if d.cue is None]
    assert min(distances[:4]) > 1.5
    assert np.median(distances[-40:]) < 1.2
    decoder.reset()
    assert decoder.push(signal[:, :320])[0].distance == distances[0]


def test_a_railed_channel_is_named(model, signal):
    signal[4] = np.random.default_rng(0).normal(0, 2e-7, signal.shape[1])
    assert {d.missing for d in cued(StreamingDecoder(model, detect=False), signal)} == {("C4",)}


def test_the_offline_band_pass_is_rebuilt(train, trials, signal):
    model = make_csp_lda(l_freq=None, h_freq=None)
    model.fit(train.copy().filter(8, 30, verbose="error"), train.events[:, 2])
    times = np.arange(signal.shape[1]) / SFREQ
    drifting = signal + 1e-4 * np.outer(range(8), 100 + np.sin(times))
    expected = model.predict_proba(trials.copy().filter(8, 30, verbose="error"))
    found = probabilities(cued(StreamingDecoder(model), drifting))
    np.testing.assert_allclose(found, expected, atol=0.05)


def test_a_model_without_probabilities_gives_labels(train, trials, signal):
    model = make_pipeline(LogBandpower(), SVC()).fit(train, train.events[:, 2])
    decisions = cued(StreamingDecoder(model), signal)
    assert [decision.label for decision in decisions] == model.predict(trials).tolist()
    assert decisions[0].probabilities is None


def test_shifted_training_shortens_the_window_and_the_delay():
    train = simulate(20, 0, duration=3).shift_time(-0.5)
    model = make_pipeline(BandRouteDenoiser(), TriRouterClassifier(max_shift=0.5)).fit(train)
    decoder = StreamingDecoder(model, step=0.5)
    assert decoder.delay == pytest.approx(2 - 1 / SFREQ)
    labels = [decision.label for decision in decoder.push(train.get_data()[0])]
    assert labels == [train.events[0, 2]] * 3


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 900), max_size=30))
def test_cutting_changes_nothing(model, trials, cuts):
    signal = np.hstack(trials.get_data())[:, :900]
    signal[2, 400:450] = 0
    whole, decoder = (StreamingDecoder(model, step=0.33) for _ in range(2))
    expected = cued(whole, signal, cues=[1.0])
    decoder.cue(1.0)
    found = [d for chunk in np.split(signal, sorted(cuts), 1) for d in decoder.push(chunk)]
    assert [(d.time, d.cue, d.missing) for d in found] == [
        (d.time, d.cue, d.missing) for d in expected
    ]
    np.testing.assert_array_equal(probabilities(found), probabilities(expected))
    assert np.mean(np.diff([d.time for d in found if d.cue is None])) == pytest.approx(0.33, 0.01)


def test_a_stream_is_matched_by_name_and_rate(model, trials):
    other = trials.copy().resample(256, verbose="error").pick(NAMES[:0:-1])
    other.rename_channels(lambda name: f"EEG {name.upper()}-REF")
    other.info["bads"] = ["EEG PZ-REF"]
    decisions = cued(StreamingDecoder(model, other.info), np.hstack(other.get_data()))
    assert {decision.missing for decision in decisions} == {("FC3", "Pz")}
    np.testing.assert_allclose(probabilities(decisions), replay(model, other), atol=1e-4)


def test_cues_now_late_and_out_of_reach(model, trials, signal):
    decoder, times = (
        StreamingDecoder(model, recentre=False),
        5000 + np.arange(signal.shape[1]) / SFREQ,
    )
    decoder.push(signal[:, :320], times[:320])
    decoder.cue()
    now = decoder.push(signal[:, 320:], times[320:])
    old, late = cued(decoder, np.empty((0, 0)), cues=[5012, 5000])
    expected = model.predict_proba(trials)[[1, 6]]
    np.testing.assert_allclose(probabilities([*now, late]), expected, atol=1e-4)
    assert old.problem.startswith("out of reach")


def test_a_loose_electrode_goes_missing_and_returns(model, trials, signal):
    signal[2, 700:900] += np.random.default_rng(0).normal(0, 3e-4, 200)
    decoder = StreamingDecoder(model, recentre=False)
    decisions = cued(decoder, signal[:, :800])
    assert decoder.missing == ["C3"]
    decisions += decoder.push(signal[:, 800:])
    assert decoder.missing == []
    assert [d.missing for d in decisions] == [("C3",) * (i == 2) for i in range(10)]
    marked = trials[2]
    marked.info["bads"] = ["C3"]
    np.testing.assert_allclose(decisions[2].probabilities, model.predict_proba(marked)[0], 1e-4)


def test_the_detector_flags_within_a_second_and_lets_go_within_one(signal):
    signal[5, 1000:2000] = 3e-3
    flagged = ~StreamingDetector(8, SFREQ).push(signal)
    assert flagged[5, 1000 + SFREQ // 2 : 2000].all()
    flagged[5, 1000 : 2000 + SFREQ] = False
    assert not flagged.any()


@pytest.mark.parametrize("detect", [True, False])
def test_nan_is_never_decoded(model, signal, detect):
    signal[:, 400], signal[3, 1100] = np.nan, np.inf
    decisions = cued(StreamingDecoder(model, detect=detect), signal)
    assert problems(decisions) == {1: "no signal"}
    assert decisions[3].missing == ("Cz",)
    assert np.isfinite(probabilities(decisions[2:])).all()


def test_a_frozen_source_is_never_decoded(model, signal):
    signal[:, 400:420] = signal[:, [400]]
    assert problems(cued(StreamingDecoder(model), signal)) == {1: "no signal"}


def test_gaps_are_reported_and_jitter_is_not(model, trials, signal):
    times = np.arange(signal.shape[1]) / SFREQ
    times += np.random.default_rng(0).uniform(-2e-3, 2e-3, len(times))
    kept = np.r_[:400, 408:1200, 1700 : len(times)]
    decisions = cued(StreamingDecoder(model, recentre=False), signal[:, kept], times[kept])
    assert problems(decisions) == dict.fromkeys([1, 3, 4, 5], "gap")
    expected = model.predict_proba(trials)[6:]
    np.testing.assert_allclose(probabilities(decisions[6:]), expected, atol=1e-4)


def test_repeated_chunks_and_a_wrong_rate_are_reported(model, signal):
    times = np.arange(640) / SFREQ
    repeated = np.r_[:160, 144:624]
    decisions = StreamingDecoder(model, step=2).push(signal[:, repeated], times[repeated])
    assert problems(decisions) == {0: "gap"}
    assert (
        "128 Hz" in StreamingDecoder(model, step=2).push(signal[:, :640], times * 1.25)[0].problem
    )


def test_a_stall_is_reported_once_and_not_bridged(model, signal):
    decoder = StreamingDecoder(model, step=2, timeout=0.01)
    decoder.push(signal[:, :400])
    time.sleep(0.02)
    assert problems(decoder.push(signal[:, :0]) + decoder.push([])) == {0: "stalled"}
    assert problems(decoder.push(signal[:, 400:1000])) == {0: "gap"}


def test_a_wrong_unit_is_an_error_but_a_passing_surge_is_survived(model, signal):
    with pytest.raises(ValueError, match="microvolts"):
        cued(StreamingDecoder(model), signal * 1e6)
    signal[:, 320:640] *= 1e3
    assert problems(cued(StreamingDecoder(model, detect=False), signal)) == {1: "refused"}


def test_the_state_does_not_grow(model, signal):
    decoder, sizes = StreamingDecoder(model, step=5), []
    for second in range(0, 160, 20):
        for cue in CUES[::2]:
            decoder.cue(second + cue)
        decoder.push(signal)
        sizes.append(len(pickle.dumps(decoder)))
    assert sizes[-1] - sizes[4] < 100


def test_refusals(model, train, signal):
    with pytest.raises(NotFittedError):
        StreamingDecoder(TriRouterClassifier())
    with pytest.raises(TypeError, match="EpochsToArray"):
        StreamingDecoder(SVC())
    with pytest.raises(TypeError, match="end in a classifier"):
        StreamingDecoder(EpochsToArray().fit(train))
    with pytest.raises(ValueError, match="naming scheme"):
        StreamingDecoder(model, mne.create_info(8, SFREQ, "eeg"))
    with pytest.raises(ValueError, match="step must"):
        StreamingDecoder(model, step=0)
    decoder = StreamingDecoder(model)
    with pytest.raises(ValueError, match="Transpose"):
        decoder.push(signal.T)
    with pytest.raises(ValueError, match="one for each sample"):
        decoder.push(signal, [0.0])
    with pytest.raises(ValueError, match="cue's time"):
        decoder.cue(np.nan)
    decoder.push(signal[:, :2])
    with pytest.raises(ValueError, match="every chunk or with none"):
        decoder.push(signal[:, :2], [0.0, 0.1])
