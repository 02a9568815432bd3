import os
import stat
import tracemalloc
import warnings
from pathlib import Path

import edfio
import mne
import numpy as np
import pytest

from mne_route import BandRouteDenoiser
from mne_route.gate.splices import find_stretches
from mne_route.io import (
    FormatWarning,
    denoise_file,
    exporting,
    read_recording,
    read_trials,
    write_recording,
)
from mne_route.io.outputs import staged

pytestmark = pytest.mark.filterwarnings("ignore::mne_route.io.FormatWarning")
ENDINGS = [".fif", ".edf", ".bdf", ".vhdr", ".set"]
OXYGEN = {"label": "SpO2", "physical_dimension": "%", "physical_range": (0, 100)}
OTHERS = [(96.0 + np.arange(26) % 3, 1, OXYGEN), (np.sin(np.arange(13000)), 500, {"label": "ECG"})]


@pytest.mark.parametrize("ending", ENDINGS)
def test_gdf_keeps_its_unit_and_events(record, write_gdf, ending):
    denoise_file(write_gdf("a.gdf", record()), f"b{ending}", BandRouteDenoiser(strength=0))
    np.testing.assert_allclose(
        mne.io.read_raw(f"b{ending}").get_data(), record().get_data(), atol=3e-8
    )
    assert read_trials(f"b{ending}", {"left": 769})[0].onsets.tolist() == [1]


@pytest.mark.parametrize("ending", ENDINGS)
def test_annotations_keep_their_meaning(record, ending):
    raw = record()
    texts = ["BAD_cough", "boundary", "A1+A2 OFF, C4 ON", "two\nlines", "仰卧", "Stimulus/S  1"]
    raw.annotations.append([2.5, 9, 11, 12, 13, 14], [3, 0, 0, 0, 0, 0], texts)
    write_recording(raw.crop(1), f"a{ending}")
    written = read_recording(f"a{ending}")
    found = {" ".join(text.split("/", 1)[-1].split()) for text in written.annotations.description}
    assert {*texts[:3], "two lines", "仰卧", "S 1"} < found
    assert [stretch.start for stretch in find_stretches(written)] == [0, 1280]
    (file,) = read_trials(f"a{ending}", ["L", "R"], tmax=1.9)
    assert file.left_out == {"marked bad": 2, "across a break": 1}
    plain = mne.io.read_raw(f"a{ending}")
    assert len(plain.annotations) == len(raw.annotations)
    assert np.isnan(plain.get_data(reject_by_annotation="nan")[0]).sum() == 480


@pytest.mark.parametrize("ending", [".edf", ".bdf"])
def test_the_same_format_changes_only_the_cleaned_samples(record, write_edf, ending):
    removal = denoise_file(write_edf(f"a{ending}", record(), OTHERS), f"b{ending}")
    assert removal.untouched == ["SpO2", "ECG"]
    assert next(iter(removal.channel_shares)) == "Fp1"
    before, after = (np.fromfile(f"{name}{ending}", np.uint8) for name in "ab")
    differing = np.flatnonzero(before != after) - 256 * 10
    assert differing.min() >= 0
    eeg_bytes = 6 * 160 * (2 if ending == ".edf" else 3)
    assert (differing % ((len(before) - 256 * 10) // 26)).max() < eeg_bytes
    expected = BandRouteDenoiser().apply(record()).get_data()
    written = mne.io.read_raw(f"b{ending}", include=record().ch_names).get_data()
    assert abs(expected - record().get_data()).max() > 5e-5
    np.testing.assert_allclose(written, expected, atol=5e-7)


def test_cleaned_samples_past_the_headers_range_are_not_clipped(record, write_edf, monkeypatch):
    def shift(self, raw):
        yield np.array([1]), slice(0, raw.n_times), -3e-3 * np.sin([raw.times * 9], dtype="f4")

    monkeypatch.setattr(BandRouteDenoiser, "iter_removed", shift)
    with pytest.warns(UserWarning, match="'C3' past the header's range"):
        denoise_file(write_edf("a.edf", record()), "b.edf")
    before, after = (mne.io.read_raw(name) for name in ("a.edf", "b.edf"))
    change = after.get_data() - before.get_data()
    np.testing.assert_allclose(change[1], 3e-3 * np.sin(before.times * 9), atol=1e-7)
    assert not np.delete(change, 1, 0).any()


def test_bdf_to_edf_keeps_rates_and_units(record, write_edf):
    denoise_file(write_edf("a.bdf", record(), OTHERS), "b.edf")
    signals = edfio.read_edf("b.edf").signals
    found = [(signal.sampling_frequency, signal.physical_dimension) for signal in signals]
    assert found == [(160, "uV")] * 6 + [(1, "%"), (500, "")]
    np.testing.assert_allclose(signals[6].data, OTHERS[0][0], atol=1e-3)


@pytest.mark.parametrize("size", [0, 2e-5, 3.0, 4e5])
@pytest.mark.parametrize("kind", ["misc", "eog"])
def test_edf_holds_a_channel_of_any_size(record, add_channel, size, kind):
    values = size * np.sin(np.arange(4160))
    write_recording(add_channel(record(), "other", values, kind), "a.edf")
    written = mne.io.read_raw("a.edf").get_data("other")[0]
    np.testing.assert_allclose(written, values, atol=1e-4 * size)


@pytest.mark.parametrize("sfreq", [1e6 / 3333, 127.5, 600.614990234375, 2048 / 3])
def test_a_fractional_rate_keeps_events_on_their_samples(record, sfreq):
    raw = mne.io.RawArray(record().get_data(), mne.create_info(6, sfreq, "eeg"))
    write_recording(raw.set_annotations(mne.Annotations(4000 / sfreq, 0, "L")), "a.edf")
    written = mne.io.read_raw("a.edf")
    assert written.info["sfreq"] == pytest.approx(sfreq, rel=1e-6)
    assert mne.events_from_annotations(written)[0][:, 0].tolist() == [4000]
    np.testing.assert_allclose(written.get_data(stop=4160), raw.get_data(), atol=1e-8)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_dropout_costs_one_trial_in_any_format(record, ending):
    raw = record()
    raw[:, 700:712] = np.nan
    write_recording(raw, "a.fif")
    denoise_file("a.fif", f"b{ending}")
    assert read_trials(f"b{ending}", ["L", "R"], tmax=1.9)[0].n_dropped == 1


@pytest.mark.parametrize("ending", [".fif", ".set"])
@pytest.mark.parametrize("tmin", [-0.25, 0.5])
def test_epochs_keep_their_labels_and_window(record, ending, tmin):
    raw = record().crop(1)
    raw.annotations.rename({"L": "hand/left"})
    epochs = mne.Epochs(raw, tmin=tmin, tmax=2.5, baseline=None, preload=True)
    epochs.save("a-epo.fif")
    denoise_file("a-epo.fif", f"b{ending}")
    (file,) = read_trials(f"b{ending}")
    assert file.labels.tolist() == ["R", "hand/left"] * 5 + ["R"]
    expected = BandRouteDenoiser().apply(mne.read_epochs("a-epo.fif"))
    np.testing.assert_allclose(file.epochs.times, expected.times)
    np.testing.assert_allclose(file.epochs.get_data(), expected.get_data(), atol=1e-9)


@pytest.mark.parametrize("is_cut", [False, True])
def test_an_unapplied_projector_stays_so(record, is_cut):
    recording = record().set_eeg_reference(projection=True)
    if is_cut:
        recording = mne.make_fixed_length_epochs(recording, 2, proj=False, preload=True)
    recording.save("a.fif")
    denoise_file("a.fif", "b.fif", BandRouteDenoiser(strength=0))
    written = read_recording("b.fif")
    assert [projector["active"] for projector in written.info["projs"]] == [False]
    np.testing.assert_allclose(written.get_data(), recording.get_data(), atol=1e-10)


def test_each_loss_is_named_before_anything_is_written(record, write_edf):
    raw = record().set_montage("biosemi64").set_channel_types({"CP4": "ecg"})
    raw.set_eeg_reference(projection=True).annotations.append(1, 0, "two\nlines")
    raw.info["bads"] = ["Cz"]
    with warnings.catch_warnings():
        warnings.simplefilter("error", FormatWarning)
        with pytest.raises(FormatWarning):
            write_recording(raw, "a.vhdr")
        assert not os.listdir()
        write_recording(raw, "a.fif")
    with pytest.warns(FormatWarning) as caught:
        write_recording(raw, "a.vhdr")
        denoise_file(write_edf("b.edf", record(), OTHERS), "b.fif")
    said = " ".join(str(warning.message) for warning in caught)
    for words in ("'Cz' as bad", "'CP4' are not", "projectors", "positions", "Line breaks"):
        assert words in said
    assert "'SpO2' will be resampled to 500 Hz" in said
    assert "units of 'SpO2'" in said


def test_a_long_eeglab_recording_gets_a_file_of_samples(record, monkeypatch):
    monkeypatch.setattr(exporting, "_MOST_IN_SET", 100)
    write_recording(record().set_montage("biosemi64"), "a.set")
    assert Path("a.fdt").stat().st_size == 4 * 6 * 4160
    written = mne.io.read_raw("a.set")
    np.testing.assert_allclose(written.get_data(), record().get_data(), atol=1e-10)
    assert written.annotations.description.tolist() == ["L", "R"] * 6


@pytest.mark.parametrize("ending", [".fif", ".edf", ".vhdr"])
def test_a_recording_is_never_held_whole(record, write_edf, monkeypatch, ending):
    def nothing(self, raw):
        for start in range(0, raw.n_times, 4160):
            yield np.arange(6), slice(start, start + 4160), np.full((6, 4160), 1e-6, "f4")

    raw = mne.io.RawArray(np.tile(record().get_data(), 40), record().info)
    write_edf("a.edf", raw)
    monkeypatch.setattr(BandRouteDenoiser, "iter_removed", nothing)
    monkeypatch.setattr("mne_route.io.lazy._PIECE_SAMPLES", 2**14)
    monkeypatch.setattr("mne_route.io.edf_writing._BLOCK_BYTES", 2**15)
    denoise_file(write_edf("warm.edf", record()), f"warmer{ending}")
    tracemalloc.start()
    denoise_file("a.edf", f"b{ending}")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 4 * 6 * raw.n_times


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_outputs_get_ordinary_permissions_or_keep_their_own():
    def write(name):
        with staged(Path(name), True) as file:
            file.touch(0o600)
        return stat.S_IMODE(Path(name).stat().st_mode)

    Path("ordinary").touch()
    Path("private").touch(0o400)
    assert write("new") == stat.S_IMODE(Path("ordinary").stat().st_mode)
    assert write("private") == 0o400
    assert sorted(os.listdir()) == ["new", "ordinary", "private"]


@pytest.mark.parametrize("read", [mne.io.read_raw, read_recording])
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_recording_may_be_changed_between_reading_and_writing(record, write_edf, read, ending):
    raw = read(write_edf("a.edf", record(), OTHERS)).load_data().pick(["C4", "C3", "SpO2"])
    raw.crop(3, 20).resample(100).rename_channels({"C3": "left"})
    write_recording(raw, f"b{ending}")
    written = read_recording(f"b{ending}")
    assert written.ch_names == ["C4", "left", "SpO2"]
    np.testing.assert_allclose(written.get_data(stop=raw.n_times), raw.get_data(), 1e-5, 1e-8)
