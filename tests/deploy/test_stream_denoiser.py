import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError

from mne_route import BandRouteDenoiser
from mne_route.datasets import simulate_motor_imagery
from mne_route.deploy.stream_denoiser import StreamingDenoiser


@pytest.fixture(scope="module")
def signals():
    """The same 24 s with and without artifacts."""
    return [
        np.hstack(
            simulate_motor_imagery(6, ch_names=12, blinks=p, muscle=p, random_state=0).get_data()
        )
        for p in (1.0, 0.0)
    ]


@pytest.fixture(scope="module")
def denoiser(signals):
    return BandRouteDenoiser(sfreq=160).fit(signals[0][None])


def test_gain_is_near_offline(signals, denoiser):
    dirty, clean = signals
    stream = StreamingDenoiser(denoiser)
    live = stream.push(dirty)[:, stream.n_delay :] - clean[:, : -stream.n_delay]
    offline = denoiser.transform(dirty[None])[0] - clean
    assert 20 * np.log10(live.std() / offline.std()) < 2
    assert live.std() < 0.5 * (dirty - clean).std()


@pytest.mark.parametrize("sfreq", [100, 250, 2048])
def test_the_delay_is_as_stated(sfreq):
    data = np.random.default_rng(0).standard_normal((2, sfreq))
    stream = StreamingDenoiser(BandRouteDenoiser(strength=0, sfreq=sfreq).fit(data[None]))
    assert stream.n_delay / sfreq == stream.delay <= 0.25
    assert np.array_equal(stream.push(data)[:, stream.n_delay :], data[:, : -stream.n_delay])


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 480), max_size=30))
def test_cuts_do_not_matter(signals, denoiser, cuts):
    data, stream = signals[0][:, :480].copy(), StreamingDenoiser(denoiser)
    data[3, 200:210] = np.nan
    whole = stream.push(data)
    stream.reset()
    parts = [stream.push(chunk) for chunk in np.hsplit(data, sorted(cuts))]
    np.testing.assert_array_equal(np.hstack(parts), whole)


def test_missing_samples_are_not_read_and_come_back(signals, denoiser):
    data, mask = signals[0][:, :800], np.arange(12) != 4
    holed = np.where(mask[:, None], data, np.nan)
    masked = StreamingDenoiser(denoiser).push(data, mask)
    np.testing.assert_array_equal(masked[mask], StreamingDenoiser(denoiser).push(holed)[mask])
    assert np.array_equal(masked[4, 40:], data[4, :-40])


def test_cleaning_resumes_soon_after_a_gap(signals, denoiser):
    dirty, clean = (signal[:, :1280].copy() for signal in signals)
    dirty[:, 500:560] = np.nan
    cleaned = StreamingDenoiser(denoiser).push(dirty)[:, 40:]
    assert np.array_equal(np.isnan(cleaned), np.isnan(dirty[:, :-40]))
    after = (..., slice(640, 1200))
    assert np.std(cleaned[after] - clean[after]) < 0.7 * np.std(dirty[after] - clean[after])


def test_state_does_not_grow(signals, denoiser):
    stream, sizes = StreamingDenoiser(denoiser), []
    for chunk in np.hsplit(signals[0][:, :1600], 2):
        stream.push(chunk)
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[1] == pytest.approx(sizes[0], abs=100)


def test_errors_name_the_cause(denoiser):
    with pytest.raises(NotFittedError):
        StreamingDenoiser(BandRouteDenoiser())
    with pytest.raises(ValueError, match=r"\(12, n_samples\)"):
        StreamingDenoiser(denoiser).push(np.ones((5, 12)))
    with pytest.raises(ValueError, match="mask must have shape"):
        StreamingDenoiser(denoiser).push(np.ones((12, 5)), np.ones(5))
