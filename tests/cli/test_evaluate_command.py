import shutil
import subprocess
import sys
from functools import partial
from html.parser import HTMLParser
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest

from mne_route.cli import arguments, comparison, demo
from mne_route.datasets import simulate_evoked, simulate_steady_state
from mne_route.evaluation import BASELINES, study
from mne_route.io import write_recording

TRIALS = ("--events", "T1", "T2", "--tmax", "1.9")
QUICK = ("--models", "csp", "--draws", "1", "--missing", "0", "50")
PHYSIONET = Path(__file__).parents[3] / "shared/data/formats/edf"


@pytest.fixture
def files(run, make_raw):
    for seed in (1, 2):
        make_raw(seed).save(f"run {seed}.fif")
    return "run 1.fif", "run 2.fif"


@pytest.fixture
def splits(monkeypatch):
    seen, predict = [], comparison.predict_missing

    def spy(*args, cv, **settings):
        seen.extend(cv)
        return predict(*args, cv=cv, **settings)

    monkeypatch.setattr(comparison, "predict_missing", spy)
    return seen


def scores(run, *words):
    run("evaluate", *words, *QUICK, "--csv", "scores.csv", "--overwrite")
    return pd.read_csv("scores.csv").drop(columns="fit_time")


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from mne_route.cli import main\n"
        "try: main(['evaluate', '--help'])\n"
        "finally: assert not {'torch', 'mne', 'numpy', 'sklearn'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert b"--events" in result.stdout


def test_every_baseline_can_be_named():
    assert set(arguments.BASELINES) == set(BASELINES)


def test_the_demo_is_labelled_as_simulated_and_learns(run, monkeypatch):
    smaller = partial(demo.simulate_motor_imagery, ch_names=4, duration=1.5, effect=0.7)
    monkeypatch.setattr(demo, "simulate_motor_imagery", smaller)
    assert run("demo", "--csv", "demo.csv").out.startswith("SIMULATED DATA")
    table = pd.read_csv("demo.csv")
    assert table["model"].nunique() == 5
    ours = table[table["model"] == "Denoiser + TriRouter"]
    assert (ours["accuracy"] > ours["chance_bound"]).all()


def test_prints_the_table_and_holds_out_whole_files(run, files, splits):
    result = run("evaluate", *files, *TRIALS, *QUICK, "--lose", "c3", "C4", "--csv", "s.csv")
    assert sorted(test.tolist() for _, test in splits) == [list(range(16)), list(range(16, 32))]
    refitted = pd.read_csv("s.csv").query("repair == 'refit' and loss == 'random'")["accuracy"]
    assert refitted.iloc[0] > 0.8
    assert "CSP + LDA, refitted {:.1f} {:.1f}".format(*100 * refitted) in result.out
    for words in (
        "0% (0) 50% (3) fit (s)",
        "without C3 C4",
        "Chance is 50.0%",
        "spherical splines",
    ):
        assert words in result.out
    assert result.err == ""


@pytest.mark.parametrize("name", ["w_raw.fif", "w-epo.fif", "w.set"])
def test_one_file_never_trains_on_samples_that_it_tests(run, make_raw, monkeypatch, name):
    raw, folds, purge = make_raw(n_trials=30), [], study.purge
    epochs = mne.Epochs(raw, tmin=0, tmax=3, baseline=None, preload=True)
    write_recording(raw if "raw" in name else epochs, name)
    monkeypatch.setattr(study, "purge", lambda *args: folds.extend(purge(*args)) or folds)
    run("evaluate", name, "--events", "T1", "T2", "--tmax", "3", *QUICK)
    assert len(folds) == 5
    assert all(abs(train[:, None] - test).min() == 2 for train, test in folds)


def test_classes_in_blocks_are_flagged_in_the_result(run, make_raw):
    raw = make_raw(n_trials=30)
    raw.set_annotations(mne.Annotations(2 * np.arange(30), 0, ["T1"] * 15 + ["T2"] * 15))
    raw.save("blocks.fif")
    assert "CONFOUNDED WITH TIME" in run("evaluate", "blocks.fif", *TRIALS, *QUICK).out


@pytest.mark.parametrize(
    ("paradigm", "simulate", "words"),
    [
        ("evoked", partial(simulate_evoked, 200), ["Balanced accuracy", "xDAWN", "Chance is 50.0"]),
        ("steady-state", partial(simulate_steady_state, 30), ["Accuracy", "CCA", "Chance is 33.3"]),
    ],
)
def test_a_paradigm_brings_its_baseline_and_score(run, monkeypatch, paradigm, simulate, words):
    monkeypatch.setattr("mne_route.cli.evaluate.follow_pretrained", lambda args: "covariance")
    simulate(ch_names=["Cz", "Pz", "O1", "Oz", "O2"], effect=2, random_state=0).save("a-epo.fif")
    options = ("--paradigm", paradigm, "--missing", 0, "--folds", 2, "--csv", "s.csv")
    out = run("evaluate", "a-epo.fif", *options).out
    assert all(word in out for word in words)
    assert (pd.read_csv("s.csv")["balanced_accuracy"] > 0.75).all()


def test_later_files_are_tested_on_earlier_ones(run, make_raw, splits):
    for seed, day in enumerate([3, 1, 2]):
        make_raw(seed).set_meas_date(1e9 + 86400 * day).save(f"{seed}.fif")

    def files_of(*words):
        splits.clear()
        out = run("evaluate", *words, *TRIALS, "--missing", 0).out
        return out, [(set(train // 16), set(test // 16)) for train, test in splits]

    out, folds = files_of(".", "--forward", "--models", "covariance", "running")
    assert folds == [({1}, {2}), ({1, 2}, {0})]
    assert "re-centre" in out and "Running tangent space" in out and "Log loss" in out
    out, folds = files_of(".", "--test", "1.fif", "--models", "fbcsp", "--no-recentre")
    assert folds == [({0, 2}, {1})]
    assert "re-centre" not in out
    shutil.copy("0.fif", "again.fif")
    error = run("evaluate", "0.fif", "1.fif", "--test", "again.fif", *TRIALS, status=1).err
    assert "hold the same trials" in error


def test_formats_orders_spellings_and_triggers_give_the_same_result(run, files, make_raw):
    expected = scores(run, *files, *TRIALS)
    other = make_raw(2).reorder_channels(make_raw().ch_names[::-1])
    other.rename_channels(lambda name: f"EEG {name.upper()}-REF").export("b.vhdr")
    other.export("c.set")
    epochs = mne.Epochs(other, tmin=0, tmax=1.95, baseline=None, preload=True)
    epochs.save("d-epo.fif")
    epochs.export("e.set")
    for name in ("b.vhdr", "c.set", "d-epo.fif", "e.set"):
        pd.testing.assert_frame_equal(scores(run, files[0], name, *TRIALS), expected)

    for seed in (1, 2):
        raw = make_raw(seed)
        trigger = np.zeros((1, raw.n_times + 1))
        events, _ = mne.events_from_annotations(raw)
        trigger[0, events[:, 0] + 1] = events[:, 2]
        data = np.vstack([np.pad(raw.get_data(), ((0, 0), (1, 0))), trigger + 2**16])
        info = mne.create_info([*raw.ch_names, "Status"], 160, ["eeg"] * 6 + ["stim"])
        mne.io.RawArray(data, info, first_samp=999).save(f"trigger {seed}.fif")
    triggered = scores(run, "trigger 1.fif", "trigger 2.fif", "--events", 1, 2, "--tmax", 1.9)
    pd.testing.assert_frame_equal(triggered, expected)


def test_bad_channels_and_bad_spans_are_left_out(run, files, make_raw):
    raw = make_raw(3).apply_function(lambda x: x * 1e9, picks="Cz")
    raw.info["bads"] = ["Cz"]
    raw.annotations.append(4.5, 0.5, "BAD_cough")
    raw.save("third.fif")
    assert "Left out: 1 marked bad" in run("evaluate", *files, "third.fif", *TRIALS, *QUICK).out
    assert scores(run, *files, "third.fif", *TRIALS)["accuracy"][0] > 0.8


def test_a_montage_file_names_numbered_channels(run, files, make_raw):
    for seed in (1, 2):
        raw = make_raw(seed)
        raw.rename_channels({name: f"EEG {i:03}" for i, name in enumerate(raw.ch_names)})
        raw.save(f"numbered {seed}.fif")
    numbered = ("numbered 1.fif", "numbered 2.fif", *TRIALS)
    assert set(scores(run, *numbered)["repair"]) == {"refit"}
    assert "--montage" in run("evaluate", *numbered, "--loss", "patch", status=1).err
    angles = {"Fp1": -18, "C3": -90, "Cz": 0, "C4": 90, "CP3": -120, "CP4": 120}
    lines = [f"{i} {angle} 0.3 {name}" for i, (name, angle) in enumerate(angles.items(), 1)]
    Path("cap.locs").write_text("\n".join(lines))
    placed = scores(run, *numbered, "--montage", "cap.locs", "--lose", "C3")
    assert set(placed["repair"]) == {"refit", "spline"}
    assert (
        "none of the channels" in run("evaluate", *numbered, "--montage", "biosemi32", status=1).err
    )


def test_a_folder_of_subjects_gets_paired_tests(run, make_raw, splits):
    for subject in (1, 2, 3):
        Path(f"study/P{subject}").mkdir(parents=True)
        make_raw(subject, subject=subject).export(f"study/P{subject}/run.edf")
    Path("study/P1/._run.edf").write_text("macOS leaves these")
    words = ("evaluate", "study", *TRIALS, *QUICK, "--subjects", r"P(\d)", "--folds", "2")
    assert "p (Holm)" in run(*words).out
    assert [len(set(np.r_[train, test] // 16)) for train, test in splits] == [1] * 6
    splits.clear()
    assert "holding out whole subjects" in run(*words, "--across-subjects").out
    assert [set(test // 16) for _, test in splits] == [{0}, {1}, {2}]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [
            value for name, value in attrs if name == "src" or (tag, name) == ("link", "href")
        ]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_names_stay_text(run, make_raw):
    events, names = ("<blink>L", "=1+$R$\x1b"), ("<marquee>a.fif", "b&.fif")
    for seed, name in enumerate(names):
        make_raw(seed, events, 20).rename_channels({"Fp1": "<strike>"}).save(name)
    options = ("--tmax", 1.9, "--models", "pipeline", "dmbedn", "--missing", 0, 50, "--draws", 1)
    options += ("--channels", "all", "--lose", "<strike>")
    outputs = ("--report", "my report", "--csv", "scores.csv")
    result = run("evaluate", *names, "--events", *events, *options, *outputs)
    assert "\x1b" not in result.raw
    page = Page("my report")
    assert not page.tags & {"blink", "marquee", "strike"}
    assert len(page.sources) > 10
    assert all(source.startswith("data:") for source in page.sources)
    for words in (
        *names,
        "<blink>L",
        "<strike>",
        "mne-route evaluate",
        mne.__version__,
        "Small caps",
        "Gabor",
        "Bands and times",
    ):
        assert words in page.text


def test_the_report_draws_patterns_on_the_scalp(run, files):
    options = ("--models", "covariance", "--missing", 0, "--report", "r.html")
    run("evaluate", *files, *TRIALS, *options)
    assert 'alt="Patterns"' in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--events. The events present are 'T1', 'T2'"),
        (["--events", "T1", "left"], "No event is named 'left'. The events present are 'T1', 'T2'"),
        (["--events", "T1"], "two classes"),
        (["gone.edf", *TRIALS], "There is no file gone.edf"),
        (["junk.edf", *TRIALS], "Cannot read junk.edf"),
        (["cut.fif", *TRIALS], "Cannot read cut.fif: its samples end early"),
        (["copy.fif", *TRIALS], "hold the same trials"),
        ([*TRIALS, "--tmin", "3"], "must come before"),
        ([*TRIALS, "--tmin", "500", "--tmax", "2500"], "lasts 34 s"),
        ([*TRIALS, "--band", "30", "8"], "LOW < HIGH"),
        ([*TRIALS, "--band", "8", "100"], "below 80 Hz"),
        ([*TRIALS, "--channels", "C9"], "'C9' is neither"),
        ([*TRIALS, "--across-subjects"], "needs --subjects"),
        ([*TRIALS, "--subjects", "S[0-9]"], "matches no part of run 1.fif"),
        ([*TRIALS, "--csv", "junk.edf"], "Pass --overwrite"),
        ([*TRIALS, "--csv", "run 1.fif", "--overwrite"], "is also the input"),
        ([*TRIALS, "--report", "nowhere/r.html"], "no folder nowhere"),
    ],
)
def test_a_mistake_gets_one_line(run, files, words, message):
    Path("junk.edf").write_text("junk")
    shutil.copy(files[0], "copy.fif")
    Path("cut.fif").write_bytes(Path(files[0]).read_bytes()[:50_001])
    assert message in run("evaluate", *files, *words, status=1).err
    assert Path("junk.edf").read_text() == "junk"


@pytest.mark.parametrize("words", [["--missing", "0.5"], ["--tmax", "nan"], ["--subjects", "("]])
def test_a_bad_option_gets_one_line(run, words):
    assert words[0] in run("evaluate", "x.edf", *words, status=2).err


@pytest.mark.skipif(not PHYSIONET.exists(), reason="needs PhysioNet's recordings")
def test_untouched_physionet_files(run):
    table = scores(run, PHYSIONET, "--events", "T1", "T2", "--band", 8, 30)
    assert table["n_trials"][0] == 45
    assert table["accuracy"][0] > table["chance_bound"][0]
