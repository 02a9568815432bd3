"""Our estimators inside MOABB's own evaluations, on its fake data set."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from mne_route import BandRouteDenoiser, DMBEDNClassifier, TriRouterClassifier
from mne_route.io.montage import read_montage

evaluations = pytest.importorskip("moabb.evaluations")
fake = pytest.importorskip("moabb.datasets.fake")
paradigms = pytest.importorskip("moabb.paradigms")

SFREQ = 128


class Imagery(fake.FakeDataset):
    """FakeDataset is noise. With a rhythm on C3 in one class, a mix-up of labels would show."""

    def _generate_raw(self, *args, **kwargs):
        raw = super()._generate_raw(*args, **kwargs)
        cued = raw.get_data()[-1] == self.event_id["right_hand"]
        during = np.convolve(cued, np.ones(3 * SFREQ))[: raw.n_times]
        rhythm = during * np.sin(2 * np.pi * 11 * raw.times)
        return raw.apply_function(lambda x: x + 2 * x.std() * rhythm, picks=[0])


@pytest.mark.parametrize("return_epochs", [False, True], ids=["arrays", "epochs"])
@pytest.mark.parametrize(
    ("protocol", "n_subjects", "n_sessions"),
    [("WithinSession", 1, 1), ("CrossSession", 1, 2), ("CrossSubject", 2, 1)],
)
def test_models_run_and_learn(
    protocol, n_subjects, n_sessions, return_epochs, tmp_path, monkeypatch
):
    monkeypatch.setenv("MNE_DATA", str(tmp_path))
    monkeypatch.setenv("_MNE_FAKE_HOME_DIR", str(tmp_path))
    # MOABB asks for this montage by a name that MNE 1.14 has dropped.
    monkeypatch.setattr(fake, "make_standard_montage", read_montage)
    dataset = Imagery(
        ("left_hand", "right_hand"),
        n_sessions,
        1,
        n_subjects,
        seed=0,
        sfreq=SFREQ,
        duration=100,
        n_events=20,
    )
    # MOABB's arrays do not say their rate.
    rate = {} if return_epochs else {"sfreq": SFREQ}
    quick = {"n_passes": 2, "random_state": 0}
    pipelines = {
        "trirouter": make_pipeline(TriRouterClassifier(**quick, **rate)),
        "dmbedn": make_pipeline(DMBEDNClassifier(**quick, **rate)),
        "pipeline": make_pipeline(BandRouteDenoiser(**rate), TriRouterClassifier(**quick)),
    }
    evaluation = getattr(evaluations, f"{protocol}Evaluation")(
        paradigm=paradigms.LeftRightImagery(),
        datasets=[dataset],
        return_epochs=return_epochs,
        hdf5_path=str(tmp_path),
        random_state=0,
    )
    results = evaluation.process(pipelines)
    assert results["pipeline"].value_counts().to_dict() == dict.fromkeys(
        pipelines, n_subjects * n_sessions
    )
    assert results["score"].min() > 0.8
