import mne
import numpy as np
import pytest

from mne_route.io import read_trials, write_recording


def read(*files, events=("L", "R"), **options):
    return read_trials(files, events, **{"tmax": 1.9} | options)


def save(name, recording):
    write_recording(recording, name)
    return name


def cut(raw, event_id=None, **options):
    events, codes = mne.events_from_annotations(raw, event_id)
    return mne.Epochs(raw, events, codes, 0, 1.9, None, preload=True, **options)


def test_what_is_left_out_is_counted(record):
    raw = record().crop(0, 23.5)
    raw[:, 700:712] = np.nan
    raw[1, 1000:1010] = np.nan
    raw.annotations.append([9, 11, 13.5], [0, 0, 0.5], ["New Segment/", "boundary", "bad_cough"])
    (file,) = read(save("a.fif", raw))
    assert file.onsets.tolist() == [0, 2, 6, 14, 16, 18, 20]
    reasons = {"with no signal": 1, "across a break": 2, "marked bad": 1, "cut short": 1}
    assert file.left_out == reasons
    assert len(file.epochs) == len(file.labels) == 7


def test_a_file_without_a_usable_trial_is_named(record):
    raw = record()
    raw.annotations.append(0, 26, "BAD")
    with pytest.raises(ValueError, match=r"No trial of a\.fif can be used: 12 marked bad"):
        read(save("a.fif", raw))


@pytest.mark.parametrize("events", [None, ["L", "R"], ["L=1", "R=2"]])
def test_classes_are_matched_by_name(record, events):
    save("a.fif", cut(record(0), {"L": 1, "R": 2}))
    save("b.fif", cut(record(1), {"L": 2, "R": 1}))
    trials = read("a.fif", "b.fif", events=events)
    assert trials.labels.tolist() == ["L", "R"] * 12
    assert trials.runs.tolist() == [0] * 12 + [1] * 12
    for epochs in trials.epochs:
        assert epochs.event_id == {"L": 1, "R": 2}
        assert epochs.events[:, 2].tolist() == [1, 2] * 6
    with pytest.raises(ValueError, match=r"Code 1 is 'L' in a\.fif but 'R' in b\.fif"):
        read("a.fif", "b.fif", events=["left=1", "right=2"])


def test_codes_are_named_in_any_format(record):
    for seed, name in enumerate(["a.vhdr", "b.edf"]):
        raw = record(seed)
        codes = ["Stimulus/S  1", "Stimulus/S  2"] if seed == 0 else ["1", "2"]
        raw.annotations.rename(dict(zip("LR", codes, strict=True)))
        raw.annotations.append(1, 0, "Response/left")
        save(name, raw)
    labels = read("a.vhdr", "b.edf", events=["left=1", "right=2"]).labels
    assert labels.tolist() == ["left", "right"] * 12


@pytest.mark.parametrize(
    ("paradigm", "window"), [("rhythm", (0, 4)), ("evoked", (0, 0.8)), ("steady-state", (0.5, 2))]
)
def test_the_window_suits_the_paradigm(record, paradigm, window):
    (epochs,) = read(save("a.fif", record()), tmax=None, paradigm=paradigm).epochs
    assert (epochs.tmin, epochs.tmax) == window


def test_an_event_that_is_both_trigger_and_annotation_counts_once(record, add_channel):
    raw, line = record(), np.zeros(4160)
    line[1:3840:320] = [1, 2] * 6
    raw.annotations.rename({"L": "1", "R": "2"})
    assert (
        len(read(save("a.fif", add_channel(raw, "STI", line, "stim")), events=[1, 2]).labels) == 12
    )


def test_onsets_of_resampled_epochs_are_seconds(record):
    (file,) = read(save("a.fif", cut(record()).resample(100)), tmax=None)
    assert file.onsets.tolist() == list(range(0, 24, 2))


def test_channels_are_kept_by_name_in_each_file(record):
    save("a.fif", record(0).rename_channels({"C3": "C3-M2", "CP3": "C3-M1"}))
    save("b.fif", record(1).drop_channels("C4"))
    trials = read("a.fif", "b.fif", channels=["C3-M2", "c4"])
    assert [epochs.ch_names for epochs in trials.epochs] == [["C3-M2", "C4"], ["C3"]]
    with pytest.raises(ValueError, match="'O1' is neither"):
        read("a.fif", "b.fif", channels=["Cz", "O1"])


@pytest.mark.parametrize("odd", [0, 2])
def test_a_file_in_another_unit_is_named(record, write_edf, odd):
    names = [write_edf(f"{n}.edf", record(n), unit="" if n == odd else "uV") for n in range(3)]
    with pytest.raises(ValueError, match=rf"{odd}\.edf is unlike .* microvolts"):
        read(*names)


def test_a_file_with_another_reference_is_named_and_the_remedy_works(record):
    wide = [record(seed).apply_function(lambda x: x + x[2], channel_wise=False) for seed in (0, 1)]
    names = save("a.edf", wide[0]), save("b.edf", wide[1].set_eeg_reference())
    with pytest.raises(ValueError, match=r"edf is unlike .* average-referenced"):
        read(*names)
    for reference, rows in (("average", slice(None)), (["C3", "C4"], [1, 3])):
        for epochs in read(*names, reference=reference).epochs:
            assert abs(epochs.get_data()[:, rows].sum(1)).max() < 1e-15


def test_a_file_may_have_the_reference_already(record):
    raw = record()
    names = save("a.fif", raw), save("b.fif", raw.copy().set_eeg_reference(["Cz"]))
    first, second = (read(name, reference="Cz").epochs[0].get_data() for name in names)
    np.testing.assert_allclose(first, second, atol=1e-10)


COPIES = {
    "filtered": lambda raw: raw.filter(8, 30),
    "causal": lambda raw: raw.filter(1, 40, method="iir", phase="forward"),
    "resampled": lambda raw: raw.resample(100),
    "part": lambda raw: raw.crop(10),
    "fewer channels": lambda raw: raw.pick(["C4", "Cz", "C3", "CP3"]),
    "re-referenced": lambda raw: raw.set_eeg_reference(["Cz"]),
    "epochs with rejections": lambda raw: cut(raw).drop([9]),
}


@pytest.mark.parametrize("change", COPIES.values(), ids=COPIES)
def test_a_copy_is_found(record, change):
    names = [save(f"{seed}.fif", record(seed)) for seed in range(3)]
    assert len(read(*names)) == 3
    save("copy.fif", change(record(1)))
    with pytest.raises(ValueError, match=r"1\.fif and copy\.fif hold the same trials"):
        read(".")
    with pytest.warns(UserWarning, match="the second is left out"):
        assert [file.path.name for file in read(".", copies="drop")] == names


def test_a_response_that_repeats_in_every_file_is_no_copy(record):
    for seed in range(3):
        raw = record(seed)
        flicker = np.sin(2 * np.pi * raw.times * np.where(raw.times % 4 < 2, 13, 17))
        raw[:] = raw.get_data() + 1e-4 * np.outer(np.arange(6), flicker)
        save(f"{seed}.fif", raw.filter(8, 20))
    assert len(read(".")) == 3
