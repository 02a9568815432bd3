import re
from pathlib import Path

import mne
import numpy as np
import pytest

from mne_route import BandRouteDenoiser

CODES = [1, 2, 3, 7, 128, 254]


@pytest.fixture
def raw(run, make_raw):
    """Blinks, an EOG channel with a large offset, triggers, and annotations between samples."""
    eeg = make_raw(n_trials=6)
    trigger = np.zeros(eeg.n_times)
    trigger[100 * np.arange(1, 7)] = CODES
    data = np.vstack([eeg.get_data(), eeg.get_data()[0] + 0.02, trigger])
    info = mne.create_info([*eeg.ch_names, "EOG", "Status"], 160, ["eeg"] * 6 + ["eog", "stim"])
    raw = mne.io.RawArray(data, info, first_samp=320).set_meas_date(1e9)
    raw.set_annotations(mne.Annotations([1.0 - 1e-4, 4.1, 8.3], [0, 1, 0.5], ["a", "b", "é c"]))
    raw.save("in put.fif")
    return mne.io.read_raw("in put.fif", preload=True)


@pytest.mark.parametrize("ending", [".fif", ".edf", ".vhdr", ".set"])
def test_each_format_keeps_the_events_and_the_other_channels(run, raw, ending):
    run("denoise", "in put.fif", f"out put{ending}")
    written, expected = mne.io.read_raw(f"out put{ending}"), BandRouteDenoiser().apply(raw)
    assert written.ch_names == raw.ch_names
    assert abs(expected.get_data() - raw.get_data()).max() > 5e-5
    np.testing.assert_allclose(written.get_data()[:7], expected.get_data()[:7], atol=2e-8)
    np.testing.assert_allclose(written.get_data()[7], raw.get_data()[7], atol=1e-4)
    events, codes = mne.events_from_annotations(written)
    names = {code: name.removeprefix("Comment/") for name, code in codes.items()}
    found = {names[code]: sample - written.first_samp for sample, _, code in events}
    triggers = {str(code): 100 * (index + 1) for index, code in enumerate(CODES)}
    assert found == {"a": 160, "b": 656, "é c": 1328} | ({} if ending == ".fif" else triggers)


def test_bad_channels_stay_as_they_are(run, raw):
    raw.info["bads"] = ["Fp1"]
    raw.save("marked.fif")
    assert run("denoise", "marked.fif", "out.fif").err == ""
    written = mne.io.read_raw("out.fif")
    assert written.info["bads"] == ["Fp1"]
    assert np.array_equal(written.get_data(["Fp1"]), raw.get_data(["Fp1"]))
    assert "Only FIF can mark 'Fp1' as bad" in run("denoise", "marked.fif", "out.edf").err


def test_epochs_stay_epochs(run, raw):
    epochs = mne.make_fixed_length_epochs(raw, 2, preload=True)
    epochs.save("in-epo.fif")
    run("denoise", "in-epo.fif", "out.fif", "--strength", "0.5")
    expected = BandRouteDenoiser(strength=0.5).apply(epochs).get_data()
    np.testing.assert_allclose(mne.read_epochs("out.fif").get_data(), expected, atol=1e-8)
    assert "must end in .fif" in run("denoise", "in-epo.fif", "out.edf", status=1).err


@pytest.mark.parametrize(("output", "existing"), [("a.edf", "a.edf"), ("a.vhdr", "a.eeg")])
def test_never_overwrites_unasked(run, raw, output, existing):
    Path(existing).write_text("mine")
    assert f"{existing} exists" in run("denoise", "in put.fif", output, status=1).err
    assert Path(existing).read_text() == "mine"
    run("denoise", "in put.fif", output, "--overwrite")
    assert Path(existing).stat().st_size > 1000
    assert "also the input" in run("denoise", output, output, "--overwrite", status=1).err


def test_a_failure_leaves_nothing_behind(run, raw, monkeypatch):
    def fill_the_disk(raw, scales, path):
        path.write_text("half")
        raise OSError("No space left on device")

    raw.rename_channels({"Cz": "too long a name for EDF"}).save("long.fif")
    Path("out.vhdr").write_text("mine")
    before = set(Path().iterdir())
    assert "Try a .fif" in run("denoise", "long.fif", "out.edf", status=1).err
    monkeypatch.setattr("mne_route.io.exporting._write_samples", fill_the_disk)
    assert "No space" in run("denoise", "long.fif", "out.vhdr", "--overwrite", status=1).err
    assert set(Path().iterdir()) == before
    assert Path("out.vhdr").read_text() == "mine"


@pytest.mark.parametrize("is_cut", [False, True])
def test_says_and_shows_what_it_removed(run, raw, is_cut):
    raw.rename_channels({"EOG": "<blink>EOG"})
    (mne.make_fixed_length_epochs(raw, 2, preload=True) if is_cut else raw).save("a.fif")
    out = run("denoise", "a.fif", "b.fif", "--report", "r.html").out
    assert 5 < float(re.match(r"Removed (\S+)% .* from 6 channels", out)[1]) < 90
    assert "Most affected: Fp1" in out
    assert "left as they were: '<blink>EOG', 'Status'" in out
    page = Path("r.html").read_text("utf-8")
    assert page.count("data:image/png") >= 2
    assert "&lt;blink&gt;" in page and "<blink>" not in page
    assert run("denoise", "a.fif", "c.fif", "--strength", 0).out.startswith("Removed 0.0%")


def test_only_the_named_channels_are_cleaned_and_a_montage_renames_none(run, raw):
    raw.rename_channels({name: f"EEG {i}" for i, name in enumerate(raw.ch_names[:6])}).save("a.fif")
    sites = ["Fp1", "C3", "Cz", "C4", "CP3", "CP4"]
    lines = [f"{i} {40 * i} 0.4 {name}" for i, name in enumerate(sites, 1)]
    Path("cap.locs").write_text("\n".join(lines))
    run("denoise", "a.fif", "b.fif", "--montage", "cap.locs", "--channels", "Fp1", "Cz")
    written = mne.io.read_raw("b.fif")
    assert written.ch_names == raw.ch_names
    assert set(np.flatnonzero((written.get_data() != raw.get_data()).any(1))) in ({0}, {0, 2})
