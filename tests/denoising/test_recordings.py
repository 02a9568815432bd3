"""The denoiser on MNE objects."""

import mne
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mne_route import BandRouteDenoiser, EpochsToArray
from mne_route.denoising import RemovalTally
from mne_route.deploy.stream_denoiser import StreamingDenoiser
from mne_route.nn.bandroute.windows import plan_windows


@pytest.fixture
def raw(make_pair):
    dirty = make_pair(ch_names=8)[0]
    extra = {"EOG-left": "eeg", "pulse": "ecg", "STI": "stim"}
    info = mne.create_info([*dirty.ch_names, *extra], 160, ["eeg"] * 8 + list(extra.values()))
    info["bads"] = [dirty.ch_names[2]]
    data = np.hstack(dirty.get_data())
    raw = mne.io.RawArray(np.vstack([data, data[:3]]), info, first_samp=123, verbose="error")
    return raw.set_annotations(mne.Annotations([3.0], [1.0], ["cue"]))


def test_apply_changes_only_good_eeg_samples(raw, capsys):
    before = raw.get_data()
    cleaned = BandRouteDenoiser().apply(raw)
    changed = (cleaned.get_data() != before).any(1)
    assert np.flatnonzero(changed).tolist() == [0, 1, 3, 4, 5, 6, 7]
    assert np.array_equal(raw.get_data(), before)
    assert (cleaned.first_samp, cleaned.info["bads"]) == (123, raw.info["bads"])
    assert cleaned.annotations == raw.annotations
    assert capsys.readouterr() == ("", "")


def test_removed_is_what_apply_subtracts(raw):
    denoiser = BandRouteDenoiser()
    removed = denoiser.get_removed(raw)
    assert type(removed) is type(raw)
    np.testing.assert_allclose(raw.get_data() - removed.get_data(), denoiser.apply(raw).get_data())


def test_gates_of_a_recording_cover_it(raw):
    gates, times = BandRouteDenoiser().get_gates(raw)
    assert gates.shape == (8, 6, len(times))
    np.testing.assert_allclose(np.diff(times), 1 / 6, atol=0.01)
    assert times[0] < 0.2 and times[-1] > raw.times[-1] - 0.2
    assert not gates[2].any()
    removed = BandRouteDenoiser().get_removed(raw).get_data()[0]
    assert gates[0, :, abs(times - raw.times[abs(removed).argmax()]).argmin()].max() > 0.3


def test_lazy_input_stays_lazy_and_gives_the_same(raw, tmp_path):
    raw.save(tmp_path / "a_raw.fif", fmt="double", verbose="error")
    lazy = mne.io.read_raw(tmp_path / "a_raw.fif", verbose="error")
    cleaned = BandRouteDenoiser().apply(lazy)
    assert not lazy.preload
    np.testing.assert_allclose(cleaned.get_data(), BandRouteDenoiser().apply(raw).get_data())


def test_joined_recordings_are_cleaned_apart(raw):
    shifted = raw.copy().apply_function(lambda x: x + 0.01, verbose="error")
    joined = mne.concatenate_raws([raw.copy(), shifted], verbose="error")
    apart = BandRouteDenoiser().get_removed(raw).get_data()
    together = BandRouteDenoiser().get_removed(joined).get_data()
    np.testing.assert_allclose(together, np.hstack([apart, apart]), atol=1e-3 * apart.std())


@pytest.mark.parametrize("mark", ["boundary", "New Segment/", "EDGE boundary"])
def test_parts_cover_a_lazy_recording_and_respect_splices(raw, tmp_path, mark):
    raw[:8, 1600:] = raw.get_data(range(8), 1600) + 0.01
    raw.set_annotations(mne.Annotations([9.8, 10], 0, mark))
    raw.save(tmp_path / "a_raw.fif", fmt="double", verbose="error")
    lazy = mne.io.read_raw(tmp_path / "a_raw.fif", verbose="error")
    picks, spans, parts = zip(*BandRouteDenoiser().iter_removed(lazy), strict=True)
    assert not lazy.preload and picks[0].tolist() == [0, 1, 3, 4, 5, 6, 7]
    assert [span.start for span in spans] + [raw.n_times] == [0] + [span.stop for span in spans]
    removed = np.hstack(parts)
    np.testing.assert_allclose(removed, BandRouteDenoiser().get_removed(raw).get_data(picks[0]))
    assert 5e-5 < abs(removed).max() < 1e-3 and not removed[:, 1568:1600].any()


@pytest.mark.parametrize("date", [None, 1e9])
def test_annotations_mark_the_artifacts_alone(make_pair, date):
    blinks, calm = make_pair(1, muscle=0)
    muscle = make_pair(1, blinks=0)[0]
    data = np.hstack([epochs.get_data()[0] for epochs in (calm, blinks, calm, muscle)])
    raw = mne.io.RawArray(data, calm.info, first_samp=800, verbose="error").set_meas_date(date)
    raw.set_annotations(raw.annotations + BandRouteDenoiser().get_annotations(raw))
    for kind, dirty, start in (("ocular", blinks, 4), ("muscular", muscle, 12)):
        notes = raw.annotations[raw.annotations.description == kind]
        peak = start + abs(dirty.get_data() - calm.get_data()).max(1).argmax() / 160
        onsets = notes.onset - raw.first_time
        assert ((onsets < peak) & (peak < onsets + notes.duration)).any()
        assert notes.duration.sum() < 2.5


def test_the_tally_counts_power_by_channel():
    rhythm = np.sin(2 * np.pi * 10 * np.arange(1000) / 200) * np.ones((3, 1))
    tally = RemovalTally(["skipped", "whole", "half", "none"], 200)
    tally.add([1, 2, 3], 0, rhythm + np.arange(1000), rhythm * [[1], [0.5], [0]])
    assert tally.channel_shares == pytest.approx({"whole": 1, "half": 0.25, "none": 0}, abs=1e-3)
    assert tally.share == pytest.approx(1.25 / 3, abs=1e-3)


def test_an_applied_projector_stays_applied(make_pair):
    dirty = make_pair(3)[0]
    dirty.add_proj(mne.compute_proj_epochs(make_pair(3)[1], n_eeg=2, verbose="error"))
    dirty.set_eeg_reference(projection=True, verbose="error").apply_proj(verbose="error")
    vectors = np.vstack([projection["data"]["data"] for projection in dirty.info["projs"]])
    fitted, data = BandRouteDenoiser().fit(dirty), dirty.get_data()
    live = StreamingDenoiser(fitted).push(np.hstack(data))
    for cleaned in (BandRouteDenoiser().apply(dirty).get_data(), fitted.transform(data), live):
        assert cleaned.std() < 0.9 * data.std()
        assert abs(vectors @ cleaned).max() < 1e-3 * data.std()
    filtered = EpochsToArray(1).fit_transform(dirty)
    removed = np.asarray(filtered) - np.asarray(BandRouteDenoiser().fit_transform(filtered))
    assert abs(vectors @ removed).max() < 1e-3 * data.std() < 0.01 * removed.std()


def test_a_gap_stays_where_it_is(raw):
    raw[:, 1000:1010] = np.nan
    cleaned = BandRouteDenoiser().apply(raw).get_data()
    assert np.array_equal(np.isnan(cleaned), np.isnan(raw.get_data()))
    assert not np.array_equal(cleaned[0, 3000:], raw.get_data()[0, 3000:])


@pytest.mark.parametrize("duration", [4, 20])
def test_apply_transform_and_the_module_agree(make_pair, duration):
    dirty = make_pair(2, duration=duration)[0]
    denoiser, data = BandRouteDenoiser().fit(dirty), dirty.get_data()
    applied = denoiser.apply(dirty).get_data()
    assert np.array_equal(denoiser.transform(dirty), applied)
    with torch.no_grad():
        direct = denoiser.module_(torch.tensor(data).float(), torch.ones(2, 19))
    np.testing.assert_allclose(direct, applied, atol=1e-3 * data.std())


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(0.5, 200), st.floats(100, 2048))
def test_windows_fade_without_seams(seconds, sfreq):
    n_times = int(seconds * sfreq)
    total = np.zeros(n_times)
    for window in plan_windows(n_times, sfreq):
        weights = window.weights()
        total[window.span] += weights
        assert abs(np.diff(weights)).max() < 2 / sfreq
    np.testing.assert_allclose(total, 1, atol=1e-6)


@pytest.mark.parametrize(
    ("params", "change", "message"),
    [
        ({"strength": 2}, {}, "strength must be from 0 to 1"),
        ({"artifacts": "cardiac"}, {}, "artifacts must be among"),
        ({"pretrained": None}, {}, "clean="),
        ({}, {"duration": 0.3}, "at least 0.5 s"),
        ({}, {"sfreq": 64}, "rates from 100"),
    ],
)
@pytest.mark.parametrize("method", ["apply", "fit"])
def test_errors_name_the_cause(make_pair, method, params, change, message):
    with pytest.raises(ValueError, match=message):
        getattr(BandRouteDenoiser(**params), method)(make_pair(2, **change)[0])


def test_apply_points_arrays_to_transform():
    with pytest.raises(TypeError, match="fit_transform"):
        BandRouteDenoiser().apply(np.ones((2, 3, 200)))
