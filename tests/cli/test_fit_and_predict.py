from io import StringIO
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest

import mne_route
from mne_route.cli import main
from mne_route.io import predicting

EVENTS = ("=left", 'right, "hand"')


@pytest.fixture(scope="module")
def model(tmp_path_factory, make_raw):
    folder = tmp_path_factory.mktemp("training")
    make_raw(1, EVENTS).save(folder / "a_raw.fif")
    make_raw(2, EVENTS).rename_channels(str.lower).drop_channels("cz").export(folder / "b.edf")
    options = ["--events", *EVENTS, "--tmax", 1.9, "--band", 8, 30]
    assert main(["fit", folder, *options, "-o", folder / "my model"]) == 0
    return folder / "my model"


def test_predicts_what_the_saved_model_does_and_names_stay_text(run, make_raw, model):
    raw = make_raw(3, EVENTS).crop(2)
    raw.info["bads"] = ["CP3"]
    raw.annotations.append(4, 1, "BAD_cough")
    raw.save("@new_raw.fif", fmt="double")
    run("predict", model, "@new_raw.fif", "--csv", "out.csv", "--no-recentre")
    assert Path("out.csv").read_text() == run("predict", model, "@new_raw.fif", "--no-recentre").raw
    table = pd.read_csv("out.csv")
    assert table["onset"].tolist() == list(range(0, 30, 2))
    assert set(table["missing"]) == {"CP3"}
    assert set(table["file"]) == {"'@new_raw.fif"}
    assert set(table["predicted"]) == {"'=left", EVENTS[1]}
    assert np.mean(table["event"] == table["predicted"]) > 0.8
    epochs = mne.Epochs(
        raw, tmin=0, tmax=1.9, baseline=None, reject_by_annotation=False, event_id=list(EVENTS)
    )
    loaded = mne_route.load(model)
    assert 8 <= loaded[-1].band_[0] < loaded[-1].band_[1] <= 30
    proba = table[[f"p_{name}" for name in EVENTS]]
    np.testing.assert_allclose(proba, loaded.predict_proba(epochs), atol=1e-5)


def test_slides_over_a_recording_without_events(run, make_raw, model, monkeypatch):
    make_raw(3).set_annotations(None).save("bare_raw.fif")
    assert "--every" in run("predict", model, "bare_raw.fif", status=1).err
    whole = pd.read_csv(StringIO(run("predict", model, "bare_raw.fif", "--every", 0.5).raw))
    np.testing.assert_allclose(whole["onset"], np.arange(0, 32.1, 0.5))
    monkeypatch.setattr(predicting, "_BATCH_SAMPLES", 50_000)
    parts = pd.read_csv(StringIO(run("predict", model, "bare_raw.fif", "--every", 0.5).raw))
    pd.testing.assert_frame_equal(parts, whole, atol=1e-4)


def test_mistakes_name_the_file(run, make_raw, model):
    make_raw(3, EVENTS).apply_function(lambda x: 1e6 * x).save("micro.fif")
    error = run("predict", model, "micro.fif", status=1).err
    assert "micro.fif" in error
    assert "microvolts" in error
    assert "micro.fif" in run("predict", "micro.fif", "micro.fif", status=1).err
    assert "--overwrite" in run("fit", "micro.fif", "--events", *EVENTS, "-o", model, status=1).err


def test_recentring_is_the_default_and_starts_anew_in_each_file(run, make_raw, model):
    raw = make_raw(3, EVENTS).apply_function(lambda x: 2 * x, picks="C3")
    for name in ("a_raw.fif", "b_raw.fif"):
        raw.save(name, fmt="double")
    epochs = mne.Epochs(raw, tmin=0, tmax=1.9, baseline=None, preload=True)
    by_class = np.argsort(epochs.events[:, 2], kind="stable")
    epochs[by_class].save("c-epo.fif", fmt="double")
    table = pd.read_csv(StringIO(run("predict", model, ".").raw))
    loaded = mne_route.load(model)
    expected = mne_route.replay(loaded, epochs)
    assert abs(expected - loaded.predict_proba(epochs)).max() > 0.01
    proba = table[[f"p_{name}" for name in EVENTS]]
    np.testing.assert_allclose(
        proba, np.vstack([expected, expected, expected[by_class]]), atol=1e-4
    )


@pytest.mark.parametrize("kind", ["covariance", "dmbedn"])
def test_fine_tuning_keeps_the_kind_and_the_window(run, make_raw, kind):
    for seed, name in enumerate(["sub-1_eeg.fif", "sub-2_eeg.fif", "new.fif"]):
        make_raw(seed, ("1", "2")).save(name)
    events = ("--events", "left=1", "right=2")
    run("fit", *Path().glob("sub-*"), *events, "--tmax", 1.5, "--model", kind, "-o", "source")
    run("fit", "new.fif", *events, "--pretrained", "source", "-o", "tuned")
    run("fit", "new.fif", *events, "--tmax", 1.5, "--model", kind, "-o", "own")
    tuned, own = mne_route.load("tuned"), mne_route.load("own")
    assert type(tuned) is type(own)
    assert (tuned.layout_.tmax, tuned.classes_.tolist()) == (1.5, ["left", "right"])
    X = mne_route.io.read_trials("new.fif", [1, 2], tmax=1.5).epochs
    assert abs(tuned.predict_proba(X) - own.predict_proba(X)).max() > 0.01


def test_fit_says_what_it_left_out(run, make_raw):
    raw = make_raw().rename_channels({"CP4": "ECG"})
    raw[:, 700:712] = np.nan
    raw.save("a.fif")
    raw.crop(5).filter(1, 40).save("b.fif")
    result = run(
        "fit", ".", "--events", "T1", "T2", "--tmax", 1.9, "--model", "covariance", "-o", "m"
    )
    assert result.out.startswith("15 trials")
    assert "1 with no signal" in result.out
    assert "not EEG: 'ECG'" in result.out
    assert "a.fif and b.fif hold the same trials" in result.err


def test_remedies_are_options(run, make_raw, model):
    make_raw(3, EVENTS).set_eeg_reference().save("averaged.fif")
    assert "--reference" in run("predict", model, "averaged.fif", status=1).err
    make_raw(3, EVENTS).apply_function(lambda x: 20 * x, picks=["C3", "CP4"]).save("far.fif")
    errors = [run("predict", model, "far.fif", *words).err for words in ([], ["--no-recentre"])]
    assert "far.fif: Most trials are far" in errors[1]
    assert "leave out --no-recentre" in errors[1]
    assert "partial_fit" not in "".join(errors)
    make_raw().rename_channels({"C3": "C3-M1", "CP3": "C3-M2"}).export("two.edf")
    fit = ("fit", "two.edf", "--events", "T1", "T2", "-o", "model")
    assert "exact names with --channels" in run(*fit, status=1).err
    Path("two.edf").write_bytes(Path("two.edf").read_bytes().replace(b"\x14T1", b"\x14\xf61"))
    assert "Pass --encoding with" in run(*fit, status=1).err


@pytest.mark.parametrize(("rare", "weight"), [(slice(0), None), (slice(0, None, 2), "balanced")])
def test_a_rare_class_counts_as_much_as_the_others(run, make_raw, rare, weight):
    raw = make_raw(n_trials=24)
    raw.annotations.delete(np.flatnonzero(raw.annotations.description == "T1")[rare])
    raw.save("a.fif")
    run("fit", "a.fif", "--events", "T1", "T2", "--tmax", 1.9, "--model", "covariance", "-o", "m")
    assert mne_route.load("m").class_weight == weight
