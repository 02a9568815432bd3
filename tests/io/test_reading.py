import pickle
import shutil
import struct
import sys
from pathlib import Path

import edfio
import mne
import mne_bids
import numpy as np
import pytest

from mne_route.io import find_files, read_recording, read_trials, write_recording
from mne_route.io.montage import read_montage
from mne_route.io.triggers import find_triggers

EVENTS = ["L", "R"]


def read(*files, events=EVENTS, **options):
    return read_trials(files, events, **{"tmax": 1.9} | options)


def error(given, expected):
    return np.std(given - expected) / np.std(expected)


@pytest.mark.parametrize("name", ["a.edf", "a.bdf"])
@pytest.mark.parametrize("rate", [500, 32])
def test_other_channels_rates_do_not_change_the_trials(record, write_edf, name, rate):
    raw = record()
    raw.annotations.onset += 0.033
    write_edf(name, raw, [(np.sin(np.arange(26 * rate)), rate, {"label": "ECG"})])
    (file,) = read(name)
    whole = mne.io.read_raw(name, preload=True)
    expected = mne.Epochs(whole, file.epochs.events, tmin=0, tmax=1.9, baseline=None)
    assert error(file.epochs.get_data(raw.ch_names), expected.get_data(raw.ch_names)) < 1e-3
    assert pickle.loads(pickle.dumps(file)).epochs.info["lowpass"] == 80


def test_a_long_mixed_rate_file_is_right_in_every_part(record, write_edf):
    raw = mne.concatenate_raws([record(seed) for seed in range(3)]).set_annotations(None)
    write_edf("a.edf", raw, [(np.sin(np.arange(78 * 256)), 256, {"label": "ECG"})])
    part, whole = read_recording("a.edf"), mne.io.read_raw("a.edf", preload=True)
    span = {"start": 29 * 256 + 7, "stop": 62 * 256}
    assert error(part.get_data("C3", **span), whole.get_data("C3", **span)) < 0.01


def test_a_pause_moves_the_events_and_breaks_the_trials(record, write_edf):
    raw = record().set_annotations(mne.Annotations(0, 0, "x" * 40))
    content = bytearray(Path(write_edf("a.edf", raw)).read_bytes())
    content[192:197] = b"EDF+D"
    start, eeg = 256 * 8, 2 * 160 * 6
    size = (len(content) - start) // 26
    for number in range(26):
        time, text = number + 3.5 * (number >= 10), {2: "L", 9: "L", 14: "R"}.get(number)
        lists = f"+{time}\x14\x14\0" + f"+{time}\x14{text}\x14\0" * bool(text)
        at = start + number * size
        content[at + eeg : at + size] = lists.encode().ljust(size - eeg, b"\0")
    Path("a.edf").write_bytes(content)
    (file,) = read("a.edf")
    assert file.onsets.tolist() == [2, 14]
    assert file.left_out == {"across a break": 1}


def test_only_the_eegs_filters_set_the_band(record, write_edf):
    belt = {"label": "Thorax", "prefiltering": "HP:2Hz LP:5Hz"}
    write_edf("a.edf", record(), [(np.arange(4160.0), 160, belt)], prefiltering="HP:0.3Hz LP:70Hz")
    info = read_recording("a.edf").info
    assert (info["highpass"], info["lowpass"]) == (0.3, 70)


@pytest.mark.parametrize(("unit", "scale"), [("uv", 1e6), ("UV", 1e6), ("mV", 1e3), ("V", 1)])
def test_each_spelling_of_volts(record, write_edf, unit, scale):
    write_edf("a.edf", record(), unit=unit, scale=scale)
    assert error(read_recording("a.edf").get_data(), record().get_data()) < 1e-3


def test_a_channel_in_another_unit_is_not_eeg(record, write_edf):
    write_edf(
        "a.edf", record(), [(np.arange(4160.0), 160, {"label": "X1", "physical_dimension": "%"})]
    )
    assert read_recording("a.edf").get_channel_types() == ["eeg"] * 6 + ["misc"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ([1, 1, 0, 0, 2, 2, 0], [(0, "1"), (4, "2")]),
        ([0, 1, 3, 3, 3, 2, 0, 0], [(1, "3")]),
        ([0, 1, 0, 0, 2, 0, 0], [(1, "1"), (4, "2")]),
        ([0, 1, 1, 2, 2, 0, 0], [(1, "1"), (3, "2")]),
        ([2**16, 2**16 + 5, 2**16 + 5, 2**20, 2**20], [(1, "5")]),
    ],
    ids=["first sample", "uneven bits", "single samples", "no gap", "BioSemi's status"],
)
def test_triggers(line, expected):
    raw = mne.io.RawArray([line], mne.create_info(["Status"], 100, "stim"))
    assert list(zip(*find_triggers(raw), strict=True)) == expected


@pytest.mark.parametrize(("label", "unit"), [("MARKER", ""), ("Trig", "uV"), ("Status", "")])
@pytest.mark.parametrize("rate", [160, 16])
def test_codes_on_a_channel_of_an_edf_file(record, write_edf, label, unit, rate):
    line = np.zeros(26 * rate)
    line[2 * rate * np.arange(1, 5)] = [1, 2, 7, 1]
    fields = {"label": label, "physical_dimension": unit, "physical_range": (0, 255)}
    write_edf("a.edf", record().set_annotations(None), [(line, rate, fields)])
    (file,) = read("a.edf", events={"left": 1, "right": [2, 7]})
    assert file.labels.tolist() == ["left", "right", "right", "left"]
    assert file.onsets.tolist() == [2, 4, 6, 8]


def test_annotations_in_another_encoding_or_with_a_line_break(record, write_edf):
    raw = record()
    raw.annotations.append([1, 3], 0, ["gexffnet", "two\nlines"])
    file = Path(write_edf("a.edf", raw))
    file.write_bytes(file.read_bytes().replace(b"gexffnet", b"ge\xf6ffnet"))
    with pytest.raises(ValueError, match=r"not utf-8\. Pass encoding="):
        read_recording(file)
    texts = read_recording(file, encoding="latin-1").annotations.description
    assert {"geöffnet", "two\nlines"} < set(texts)


@pytest.mark.parametrize("ending", [".EDF", ".BDF", ".FIF", ".VHDR", ".SET", ".FIF.GZ"])
def test_upper_case_endings(record, ending):
    write_recording(record(), f"A{ending}")
    assert Path(f"A{ending}").exists()
    (file,) = read(".")
    assert error(file.epochs.get_data()[1], record().get_data()[:, 320:625]) < 1e-3


@pytest.mark.parametrize("width", [2, 4])
def test_neuroscan_cnt(record, width):
    raw, head = record(), bytearray(900)
    samples = np.rint(raw.get_data().T * 1e7).astype(f"<i{width}").tobytes()
    struct.pack_into("<H", head, 370, 6)
    struct.pack_into("<H", head, 376, 160)
    struct.pack_into("<i", head, 886, 900 + 75 * 6 + len(samples))
    for name in raw.ch_names:
        channel = bytearray(name.encode().ljust(75, b"\0"))
        struct.pack_into("<ff", channel, 19, len(head) % 7, len(head) % 11)
        struct.pack_into("<f", channel, 59, 20.48)
        struct.pack_into("<f", channel, 71, 1)
        head += channel
    event = struct.pack("<Bll", 2, 19, 0) + struct.pack("<HBBl11x", 7, 0, 0, 1350 + 6 * width * 321)
    Path("a.cnt").write_bytes(head + samples + event)
    (file,) = read("a.cnt", events=[7])
    assert error(file.epochs.get_data()[0], raw.get_data()[:, 320:625]) < 0.01


def test_a_missing_reader_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "antio", None)
    Path("a.cnt").write_bytes(b"RIFF" + bytes(2000))
    with pytest.raises(ValueError, match="antio"):
        read_recording("a.cnt")


def test_a_folder_gives_each_recording_once(record):
    raw = mne.concatenate_raws([record() for _ in range(9)])
    for folder in ("study/derivatives", "study/.git", "study/b"):
        Path(folder).mkdir(parents=True)
    raw.save("study/a_raw.fif", split_size="2MB", fmt="double")
    epochs = mne.make_fixed_length_epochs(raw, 2, preload=True, reject_by_annotation=False)
    epochs.save("study/b/b-epo.fif", split_size="2MB", fmt="double")
    mne.make_ad_hoc_cov(raw.info).save("study/a-cov.fif")
    edfio.Edf([], annotations=[edfio.EdfAnnotation(0, 30, "Wake")]).write("study/stages.edf")
    epochs.average().save("study/a-ave.fif")
    for name in ("derivatives/c_raw.fif", ".git/d_raw.fif", "b/run.fif", "b/run-1.fif"):
        record().save(f"study/{name}")
    assert Path("study/a_raw-1.fif").exists() and Path("study/b/b-epo-1.fif").exists()
    found = [file.name for file in find_files("study")]
    assert found == ["a_raw.fif", "b-epo.fif", "run-1.fif", "run.fif"]


@pytest.mark.parametrize("kind", ["EDF", "BrainVision", "EEGLAB"])
def test_bids_sidecars(record, kind):
    for seed, task in enumerate(["move", "move", "rest"]):
        raw = record(seed).set_channel_types({"CP4": "eog"})
        raw.info["bads"] = ["Cz"]
        place = mne_bids.BIDSPath(
            f"0{seed}", "a" if seed else None, task, root="bids", datatype="eeg"
        )
        codes = None if task == "rest" else {"L": 1, "R": 2}
        raw.set_annotations(codes and raw.annotations)
        mne_bids.write_raw_bids(raw, place, None, codes, allow_preload=True, format=kind)
    for table in Path("bids").rglob("*_events.tsv"):
        table.write_text(table.read_text("utf-8").replace("\tL\t", "\tleft\t"), "utf-8")
    with pytest.warns(UserWarning, match="task-rest.* is left out"):
        trials = read("bids", events=["left", "R"])
    assert trials.subjects.tolist() == ["sub-00"] * 12 + ["sub-01"] * 12
    assert trials.epochs[0].info["bads"] == ["Cz"]
    assert trials.epochs[0].get_channel_types("CP4") == ["eog"]
    assert trials[1].onsets.tolist() == list(range(0, 24, 2))
    assert read("bids/sub-01", events={"one": 1})[0].onsets.tolist() == list(range(0, 24, 4))
    shutil.copytree("bids/sub-00/eeg", "loose")
    assert read("loose", events=["left"]).epochs[0].info["bads"] == ["Cz"]


@pytest.mark.parametrize("spell", ["{:.<4}".format, "EEG {}-REF".format, str.lower])
def test_a_montage_takes_every_spelling(record, spell):
    record().rename_channels(spell).save("a_raw.fif")
    placed = read_recording("a_raw.fif", montage="biosemi64")
    expected = record().set_montage("biosemi64")
    for own, other in zip(placed.info["chs"], expected.info["chs"], strict=True):
        np.testing.assert_allclose(own["loc"][:3], other["loc"][:3], atol=1e-6)


@pytest.mark.parametrize(("cap", "banks"), [("biosemi64", "AB"), ("biosemi128", "ABCD")])
def test_biosemis_sockets_take_the_caps_names(cap, banks):
    sockets = [f"{bank}{pin}" for bank in banks for pin in range(1, 33)]
    info = mne.create_info([*sockets, "EXG1"], 256, "eeg")
    mne.io.RawArray(np.zeros((len(sockets) + 1, 9)), info).save("a_raw.fif")
    names = mne.channels.make_standard_montage(cap).ch_names
    assert read_recording("a_raw.fif", montage=cap).ch_names == [*names, "EXG1"]
    with pytest.raises(ValueError, match="BioSemi sockets"):
        read_recording("a_raw.fif", montage="easycap-M1")


@pytest.mark.parametrize("name", ["standard_1020", "Standard_1005", "standard_alphabetic"])
def test_a_cap_is_found_by_the_name_that_mne_has_dropped(name):
    assert read_montage(name) == read_montage(name.lower().replace("standard", "colin27"))
