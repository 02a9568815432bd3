import struct

import edfio
import mne
import numpy as np
import pytest

from mne_route.datasets import simulate_motor_imagery

NAMES = ["Fp1", "C3", "Cz", "C4", "CP3", "CP4"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mne.use_log_level("error"):
        yield


@pytest.fixture(scope="session")
def record():
    made = {}

    def make(seed=0):
        """26 s at 160 Hz, with blinks, and an L or R every 2 s from 0 to 22 s."""
        if seed not in made:
            epochs = simulate_motor_imagery(
                13, ch_names=NAMES, duration=2, blinks=0.4, random_state=seed
            )
            raw = mne.io.RawArray(np.hstack(epochs.get_data()), mne.create_info(NAMES, 160, "eeg"))
            made[seed] = raw.set_annotations(mne.Annotations(2 * np.arange(12), 0, ["L", "R"] * 6))
        return made[seed].copy()

    return make


@pytest.fixture(scope="session")
def add_channel():
    def add(raw, name, values, kind):
        info = mne.create_info([name], raw.info["sfreq"], kind)
        other = mne.io.RawArray(np.array([values], float), info, raw.first_samp)
        return raw.add_channels([other], force_update_info=True)

    return add


@pytest.fixture(scope="session")
def write_edf():
    def write(path, raw, extra=(), unit="uV", scale=1e6, **fields):
        """Write EDF or BDF. ``extra`` holds the values, rate and fields of further signals."""
        is_bdf = path.lower().endswith(".bdf")
        File, Signal = (edfio.Bdf, edfio.BdfSignal) if is_bdf else (edfio.Edf, edfio.EdfSignal)
        fields = {"physical_range": (-1e-3 * scale, 1e-3 * scale)} | fields
        signals = [
            Signal(row, raw.info["sfreq"], label=name, physical_dimension=unit, **fields)
            for name, row in zip(raw.ch_names, scale * raw.get_data(), strict=True)
        ]
        signals += [Signal(values, rate, **own) for values, rate, own in extra]
        notes = [
            edfio.EdfAnnotation(note["onset"], note["duration"], note["description"])
            for note in raw.annotations
        ]
        File(signals, annotations=notes).write(path)
        return path

    return write


@pytest.fixture(scope="session")
def write_gdf():
    def write(path, raw):
        """Write GDF 1.25 with one event, 769, at 1 s."""
        n, rate, seconds = len(raw.ch_names), int(raw.info["sfreq"]), int(raw.duration)
        head = b"GDF 1.25" + b"X X".ljust(160) + b"2020010112000000"
        head += struct.pack("<q44xqIII", 256 * (n + 1), seconds, 1, 1, n)
        head += b"".join(name.encode().ljust(16) for name in raw.ch_names)
        head += b" " * 80 * n + b"uV".ljust(8) * n
        for kind, value in zip("ddqq", (-1000, 1000, -32767, 32767), strict=True):
            head += struct.pack(f"<{kind}", value) * n
        head += b" " * 80 * n + struct.pack("<i", rate) * n + struct.pack("<i", 3) * n
        samples = np.rint(raw.get_data() * 32767e3).astype("<i2").reshape(n, seconds, rate)
        events = struct.pack("<BHBIIH", 1, rate, 0, 1, rate + 1, 769)
        with open(path, "wb") as file:
            file.write(head + bytes(32 * n) + samples.swapaxes(0, 1).tobytes() + events)
        return path

    return write
