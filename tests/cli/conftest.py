from types import SimpleNamespace

import mne
import numpy as np
import pytest

from mne_route.cli import main
from mne_route.datasets import simulate_motor_imagery

NAMES = ["Fp1", "C3", "Cz", "C4", "CP3", "CP4"]


@pytest.fixture(scope="session")
def make_raw():
    def make(seed=0, events=("T1", "T2"), n_trials=16, subject=0):
        """A recording with a trial every 2 s, from 0 s."""
        epochs = simulate_motor_imagery(
            n_trials,
            ch_names=NAMES,
            duration=2,
            effect=0.7,
            blinks=0.3,
            subject=subject,
            random_state=seed,
        )
        data = np.hstack([*epochs.get_data(), epochs.get_data()[0, :, ::-1]])
        raw = mne.io.RawArray(data, mne.create_info(NAMES, 160, "eeg"), verbose="error")
        labels = np.array(events)[epochs.events[:, 2] - 1]
        return raw.set_annotations(mne.Annotations(2.0 * np.arange(n_trials), 1, labels))

    return make


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command in a folder with a space in its name."""
    (tmp_path / "my data").mkdir()
    monkeypatch.chdir(tmp_path / "my data")

    def run(*words, status=0):
        capsys.readouterr()
        try:
            result = main(words)
        except SystemExit as stop:
            result = stop.code
        out, err = capsys.readouterr()
        assert result == status, err
        if status:
            assert err.startswith("mne-route: error: ")
            assert err.count("\n") == 1
        return SimpleNamespace(out=" ".join(out.split()), raw=out, err=err)

    with mne.use_log_level("error"):
        yield run
