import mne
import numpy as np
import pooch
import pytest

from mne_route.datasets import load_physionet_motor_imagery


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """MNE's cache, holding made-up runs in PhysioNet's spelling, with the download stubbed."""
    monkeypatch.setattr(pooch.Pooch, "fetch", lambda self, name, **_: str(self.abspath / name))
    folder = tmp_path / "MNE-eegbci-data/files/eegmmidb/1.0.0/S007"
    folder.mkdir(parents=True)
    for run, sfreq in ((4, 160), (6, 128)):
        data = np.random.default_rng(run).normal(0, 1e-5, (3, 30 * sfreq)) + 1e-3
        raw = mne.io.RawArray(data, mne.create_info(["Fcz.", "C3..", "Fp1."], sfreq, "eeg"))
        raw.set_annotations(mne.Annotations([1, 5, 10, 15, 28], 1, ["T0", "T1", "T2", "T1", "T2"]))
        raw.export(folder / f"S007R{run:02}.edf")
    return tmp_path


def test_names_the_classes_by_run_and_tidies_the_channels(cache, capsys):
    capsys.readouterr()
    epochs = load_physionet_motor_imagery(7, [4, 6], path=cache)
    assert capsys.readouterr().out == ""
    assert epochs.event_id == {"left_hand": 1, "right_hand": 2, "hands": 3, "feet": 4}
    assert epochs.events[:, 2].tolist() == [1, 2, 1, 3, 4, 3]
    assert epochs.metadata["run"].tolist() == [4, 4, 4, 6, 6, 6]
    assert epochs.ch_names == epochs.get_montage().ch_names == ["FCz", "C3", "Fp1"]
    assert epochs.get_data().shape == (6, 3, 641)
    assert abs(epochs.get_data().mean()) < 1e-6


@pytest.mark.parametrize("runs", [[1], [4, 4], [], [15]])
def test_runs_without_trials_are_refused(runs, cache):
    with pytest.raises(ValueError, match="from 3 to 14"):
        load_physionet_motor_imagery(7, runs, path=cache)
