"""Write EDF and BDF: a new file, or a copy in which only some channels' samples differ."""

import math
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import edfio
import mne
import numpy as np

from ..gate.names import list_names
from .edf import Records
from .lazy import read_in_pieces
from .losses import FormatWarning, holds_date
from .triggers import TRIGGER_BITS
from .units import VOLTS, find_units

_BLOCK_BYTES = 2**22
# A header's numbers have eight characters.
_SMALLEST, _LARGEST = 0.01, 9_999_999
_COARSEST = 0.5


def write_edf(
    parts: Sequence[mne.io.BaseRaw], like: mne.io.BaseRaw, notes: Any, path: Path
) -> None:
    """Write the channels of ``parts``, which may differ in rate, in the order of ``like``."""
    is_bdf = path.suffix == ".bdf"
    rates = [part.info["sfreq"] for part in parts]
    duration = _plan_records(rates)
    sizes = [round(rate * duration) for rate in rates]
    count = max(math.ceil(part.n_times / size) for part, size in zip(parts, sizes, strict=True))
    signals: dict[str, Any] = {}
    for part, size in zip(parts, sizes, strict=True):
        signals |= _digitise(part, count * size, size / duration, is_bdf)
    # The stored rate may differ in its seventh digit, and events must stay on their samples.
    stretch = rates[0] * duration / sizes[0]
    texts = [
        edfio.EdfAnnotation(note["onset"] * stretch, note["duration"] * stretch, text)
        for note in notes
        for text in [f"{note['description']}@@{name}" for name in note.get("ch_names", ())]
        or [note["description"]]
    ]
    if padding := (count * sizes[0] - parts[0].n_times) * duration / sizes[0]:
        _name_loss(f"EDF holds whole records, so {padding:.3g} s will be added as BAD_ACQ_SKIP.")
        texts.append(edfio.EdfAnnotation(count * duration - padding, padding, "BAD_ACQ_SKIP"))
    (edfio.Bdf if is_bdf else edfio.Edf)(
        [signals[name] for name in like.ch_names],
        data_record_duration=duration,
        annotations=texts,
        **_describe_session(like),
    ).write(path)


def _name_loss(message: str) -> None:
    warnings.warn(message, FormatWarning, stacklevel=2)


def _plan_records(rates: Sequence[float]) -> float:
    """Find a length of record that the header can hold, with whole samples at every rate."""
    fastest = max(rates)
    counts = np.arange(math.ceil(fastest / 2), math.ceil(fastest * (2 if len(rates) == 1 else 60)))
    durations = np.array([float(f"{count / fastest:.7f}"[:8]) for count in counts + 1e-9])
    samples = durations[:, None] * rates
    errors = abs(np.rint(samples) / samples - 1).max(1).round(12)
    return float(durations[np.lexsort([abs(durations - 1), errors])[0]])


def _find_ranges(raw: mne.io.BaseRaw) -> np.ndarray:
    """Give each channel's lowest and highest finite sample, shape (n_channels, 2)."""
    low, high = np.full((2, len(raw.ch_names)), np.nan)
    for _, data in read_in_pieces(raw):
        data[np.isinf(data)] = np.nan
        low, high = np.fmin(low, np.fmin.reduce(data, 1)), np.fmax(high, np.fmax.reduce(data, 1))
    return np.nan_to_num(np.column_stack([low, high]))


def _widen(low: float, high: float) -> tuple[float, float]:
    """Round a range outwards, to what a header can hold."""
    # edfio would write a smaller number with an exponent, for which there is no room.
    ends = np.array([math.floor(low * 1e4), math.ceil(high * 1e4)]) / 1e4
    return edfio.EdfSignal(ends, 1).physical_range


def _choose_unit(unit: str, size: float) -> tuple[str, float]:
    """Give the unit to write, and the factor that brings samples of this size to it."""
    if unit == VOLTS:
        return ("uV", 1e6) if 1e6 * size <= _LARGEST else ("V", 1)
    if 0 < size < _SMALLEST:
        # Readers take microvolts back to the numbers that they were.
        return (f"f{unit}", 1e15) if unit[:1] == "T" else (f"u{unit or 'V'}", 1e6)
    return unit, 1


def _digitise(raw: mne.io.BaseRaw, length: int, rate: float, is_bdf: bool) -> dict[str, Any]:
    """Give each channel the whole range of integers, so that no other's offset costs it bits."""
    top, units, scales, ranges = 2 ** (23 if is_bdf else 15) - 1, find_units(raw), [], []
    is_trigger = np.array(raw.get_channel_types()) == "stim"
    for index, (low, high) in enumerate(_find_ranges(raw)):
        units[index], scale = _choose_unit(units[index], max(-low, high))
        if scale * max(-low, high) > _LARGEST and not is_trigger[index]:
            raise ValueError(f"the values of {raw.ch_names[index]!r} are too large for its header")
        is_trigger[index] &= high >= 1 and low == round(low) and high == round(high)
        if is_trigger[index] and high > TRIGGER_BITS:
            _name_loss(f"Only the lower 16 bits of {raw.ch_names[index]!r} will be written.")
        codes = (-top - 1, top) if is_bdf else (0, TRIGGER_BITS)
        ranges.append(codes if is_trigger[index] else _widen(low * scale, high * scale))
        scales.append(scale)
    low, high = np.array(ranges).T[..., None]
    is_coarse = (high - low)[:, 0] / (2 * top) > _COARSEST
    is_coarse &= (np.array(units) == "uV") & (np.array(raw.get_channel_types()) == "eeg")
    if coarse := np.array(raw.ch_names)[is_coarse].tolist():
        _name_loss(f"The range of {list_names(coarse)} needs steps of over {_COARSEST} µV in EDF.")
    digital = np.empty((len(units), length), np.int32 if is_bdf else np.int16)
    for span, data in read_in_pieces(raw):
        data = np.where(np.isfinite(data), data, 0) * np.array(scales)[:, None]
        data[is_trigger] = np.rint(data[is_trigger]).astype(int) & TRIGGER_BITS
        digital[:, span] = (
            np.rint((data.clip(low, high) - low) / (high - low) * (2 * top + 1)) - top - 1
        )
    digital[:, raw.n_times :] = digital[:, [raw.n_times - 1]]
    filters = f"HP:{raw.info['highpass']:g}Hz LP:{raw.info['lowpass']:g}Hz"
    return {
        name: (edfio.BdfSignal if is_bdf else edfio.EdfSignal).from_digital(
            digital[index],
            rate,
            label=name,
            physical_dimension=_as_ascii(units[index].replace("µ", "u").replace("°", "deg"))[:8],
            physical_range=ranges[index],
            digital_range=(-top - 1, top),
            prefiltering=filters,
        )
        for index, name in enumerate(raw.ch_names)
    }


def _as_ascii(text: str) -> str:
    return text.encode("ascii", "replace").decode().replace(" ", "_")


def _describe_session(raw: mne.io.BaseRaw) -> dict[str, Any]:
    person, start = raw.info["subject_info"] or {}, raw.info["meas_date"]
    name = "_".join(
        filter(None, (person.get(f"{key}_name") for key in ("first", "middle", "last")))
    )
    fields: dict[str, Any] = {
        "patient": edfio.Patient(
            code=_as_ascii(person.get("his_id") or "X")[:24],
            sex={1: "M", 2: "F"}.get(person.get("sex", 0), "X"),  # type: ignore[arg-type]
            birthdate=person.get("birthday"),
            name=_as_ascii(name or "X")[:40],
        )
    }
    if holds_date(raw):
        start += timedelta(seconds=raw.first_time)
        fields |= {"recording": edfio.Recording(startdate=start.date()), "starttime": start.time()}
    return fields


def patch_edf(
    parts: Sequence[mne.io.BaseRaw], like: mne.io.BaseRaw, changed: Sequence[str], path: Path
) -> None:
    """Copy the file of ``like`` byte for byte, but for the samples of the changed channels."""
    records = Records.of(like)
    shutil.copyfile(records.path, path)
    step, zero, widened = records.step.copy(), records.zero.copy(), []
    with path.open("r+b") as file:
        for part in parts:
            names = [name for name in part.ch_names if name in changed]
            ranges = dict(zip(part.ch_names, _find_ranges(part), strict=True)) if names else {}
            for name in names:
                row = like.ch_names.index(name)
                limits = np.array([records.low[row], records.high[row]])
                allowed, needed = limits * step[row] + zero[row], ranges[name] / records.scale[row]
                slack = abs(step[row]) / 2
                if needed[0] < allowed.min() - slack or needed[1] > allowed.max() + slack:
                    low, high = _widen(min(*needed, *allowed), max(*needed, *allowed))
                    step[row] = (high - low) / (limits[1] - limits[0])
                    zero[row] = low - limits[0] * step[row]
                    for field, value in ((104, low), (112, high)):
                        file.seek(256 + field * len(records.lengths) + 8 * records.channels[row])
                        file.write(f"{value:.8g}".encode().ljust(8))
                    widened.append(name)
            if names:
                rows = [like.ch_names.index(name) for name in names]
                _replace_samples(file, replace(records, step=step, zero=zero), part, names, rows)
    if widened:
        warnings.warn(
            f"Cleaning took {list_names(widened)} past the header's range, which is now wider.",
            stacklevel=2,
        )


def _replace_samples(
    file: Any, records: Records, raw: mne.io.BaseRaw, names: list[str], rows: list[int]
) -> None:
    size, length = records.size, int(records.lengths[records.channels[rows[0]]])
    at_once = max(1, _BLOCK_BYTES // size)
    for first in range(0, records.count, at_once):
        count = min(at_once, records.count - first)
        file.seek(records.offset + first * size)
        block = np.frombuffer(bytearray(file.read(count * size)), np.uint8).reshape(count, size)
        data = raw.get_data(start=first * length, stop=(first + count) * length)
        for name, row in zip(names, rows, strict=True):
            values = data[raw.ch_names.index(name)] / records.scale[row]
            digital = np.rint((values - records.zero[row]) / records.step[row])
            digital = digital.clip(records.low[row], records.high[row]).astype("<i4")
            octets = digital.view(np.uint8).reshape(-1, 4)[:, : records.width]
            block[:, records.locate(records.channels[row])] = octets.reshape(count, -1)
        file.seek(records.offset + first * size)
        file.write(block.tobytes())
