"""Read EDF, BDF and GDF, and put right what MNE's readers make of them."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..gate import canonical_name
from ..gate.names import find_eeg
from ..gate.positions import find_positions
from .lazy import DerivedRaw, from_first_sample
from .triggers import is_marker

ENDINGS = (".edf", ".bdf", ".gdf")
_VOLTS = re.compile(r"(|m|milli|u|micro|µ|μ|âµ|î¼|\x83ê|n|nano)v(olts?)?")
_PREFIXES = {"": 1.0, "m": 1e-3, "milli": 1e-3, "n": 1e-9, "nano": 1e-9}
_ANNOTATION = re.compile(rb"([+-][\d.]+)(?:\x15([\d.]+))?\x14([^\0]*)\0")
_SLOWEST_EEG = 50
# Seconds. Resampling rings at the ends of what is read, so a margin is read too and thrown away.
_BLOCK, _MARGIN = 30, 8


@dataclass(frozen=True)
class Records:
    """Where a file's samples lie, and what they mean.

    MNE has no public view of this, so only this module reads its ``_raw_extras``.

    Attributes
    ----------
    path : Path
    offset, count, width : int
        Bytes before the first record, records, and bytes of a sample.
    duration : float
        Seconds of a record.
    lengths : ndarray of int, shape (n_signals,)
        Samples of each signal in a record. Annotations are signals too.
    channels, texts : ndarray of int
        Which signals are the Raw's channels, and which hold annotations.
    low, high : ndarray, shape (n_channels,)
        The integers that the header allows.
    step, zero, scale : ndarray, shape (n_channels,)
        A stored integer means ``(integer * step + zero) * scale`` volts.
    """

    path: Path
    offset: int
    count: int
    width: int
    duration: float
    lengths: np.ndarray
    channels: np.ndarray
    texts: np.ndarray
    low: np.ndarray
    high: np.ndarray
    step: np.ndarray
    zero: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, raw: mne.io.BaseRaw) -> Records:
        """Describe the file that one of MNE's three readers has opened."""
        header = getattr(raw, "source", raw)._raw_extras[0]
        fields = {"low": "digital_min", "high": "digital_max", "step": "cal", "zero": "offsets"}
        return cls(
            path=Path(raw.filenames[0]),
            offset=int(header["data_offset"]),
            count=int(header["n_records"]),
            width=int(header["dtype_byte"]),
            duration=float(np.divide(*header["record_length"])),
            lengths=np.asarray(header["n_samps"], int),
            channels=np.asarray(header["sel"], int),
            texts=np.asarray(header.get("tal_idx", []), int),
            scale=header["units"],
            **{field: header[key] for field, key in fields.items()},
        )

    @property
    def size(self) -> int:
        """Bytes of a record."""
        return int(self.lengths.sum()) * self.width

    @property
    def rates(self) -> np.ndarray:
        """Each channel's own sampling rate, shape (n_channels,)."""
        return self.lengths[self.channels] / self.duration

    def locate(self, signal: int) -> slice:
        """Give a signal's bytes within a record."""
        start = int(self.lengths[:signal].sum()) * self.width
        return slice(start, start + int(self.lengths[signal]) * self.width)

    def read_annotations(self) -> list[list[tuple[bytes, bytes, bytes]]]:
        """Give each record's lists of onset, duration and texts."""
        places, size, found = list(map(self.locate, self.texts)), self.size, []
        with self.path.open("rb", buffering=0) as file:
            for start in range(self.offset, self.offset + self.count * size, size):
                own = []
                for place in places:
                    file.seek(start + place.start)
                    own += _ANNOTATION.findall(file.read(place.stop - place.start))
                found.append(own)
        return found


def read_edf(path: Path, encoding: str, names: list[str] | None = None) -> mne.io.BaseRaw:
    """Open a file, or the channels that are named, as MNE's reader has it once corrected."""
    options: dict[str, Any] = {"stim_channel": False, "include": names}
    if path.suffix.lower() != ".gdf":
        options |= {"encoding": encoding, "exclude_after_unique": True}
    raw = mne.io.read_raw(path, **options)
    _read_units(raw, path)
    _read_triggers(raw)
    _read_band(raw)
    if len(Records.of(raw).texts):
        raw.set_annotations(_read_annotations(raw, encoding), emit_warning=False)
    return raw


def _read_units(raw: mne.io.BaseRaw, path: Path) -> None:
    """Scale every spelling of volts, and tell by unit and rate what cannot be EEG."""
    records = Records.of(raw)
    with path.open("rb") as file:
        head = file.read(records.offset).decode("latin-1")
    if head.startswith("GDF") and float(head[4:8]) >= 1.9:
        is_volts, is_blank, units = records.scale != 1, records.scale == 1, [""] * len(raw.ch_names)
    else:
        starts = 256 + 96 * len(records.lengths) + 8 * records.channels
        units = [head[start : start + 8].split("\0")[0].strip() for start in starts]
        matches = [_VOLTS.fullmatch(unit.lower()) for unit in units]
        records.scale[:] = [_PREFIXES.get(match[1], 1e-6) if match else 1 for match in matches]
        is_volts, is_blank = np.array(matches, bool), np.array(units) == ""
    own = ["µV" if volts else unit for volts, unit in zip(is_volts, units, strict=True)]
    raw._orig_units = dict(zip(raw.ch_names, own, strict=True))
    is_other = ~is_volts & np.where(is_blank, is_volts.mean() >= 0.5, is_volts.any())
    is_other |= records.rates < min(_SLOWEST_EEG, records.rates.max())
    is_other &= np.isnan(find_positions(raw.ch_names)[:, 0])
    others = np.array(raw.ch_names)[is_other].tolist()
    raw.set_channel_types(dict.fromkeys(others, "misc"), on_unit_change="ignore")


def _read_triggers(raw: mne.io.BaseRaw) -> None:
    """Have MNE read codes as codes: rounded, where it would truncate, and never resampled."""
    header, records = raw._raw_extras[0], Records.of(raw)
    for index, name in enumerate(raw.ch_names):
        is_trigger = canonical_name(name) in ("STATUS", "TRIGGER")
        is_slower = records.rates[index] < records.rates.max()
        if is_trigger or (is_slower and is_marker(name)):
            header["stim_channel_idxs"].append(index)
        if is_trigger:
            raw.set_channel_types({name: "stim"}, on_unit_change="ignore")
            records.scale[index] = 1
            if records.width == 3 and header["physical_min"][index] < 0:
                # BioSemi's are bits, whatever range the header gives.
                records.step[index], records.zero[index] = 1, 0
            elif not is_slower:
                records.zero[index] += 0.5


def _read_band(raw: mne.io.BaseRaw) -> None:
    """Take the band from the EEG's filters. MNE takes the narrowest of any channel's."""
    header = raw._raw_extras[0]
    signals = header["sel"][find_eeg(raw.ch_names, raw.get_channel_types())]
    if not len(signals):
        return

    def typical(key: str, unfiltered: float) -> float:
        found = (re.match(r"\d*\.?\d+", str(header[key][signal])) for signal in signals)
        edges = [float(match[0]) or unfiltered if match else unfiltered for match in found]
        return sorted(edges, reverse=not unfiltered)[len(edges) // 2]

    nyquist = header["n_samps"][signals].max() / Records.of(raw).duration / 2
    low, high = typical("highpass", 0), min(typical("lowpass", nyquist), nyquist)
    band = {"highpass": low, "lowpass": high} if low < high else {"highpass": 0, "lowpass": nyquist}
    raw.info = mne.Info(raw.info | band)


def may_pause(path: Path) -> bool:
    """Tell whether a file calls itself discontinuous."""
    with path.open("rb") as file:
        return file.read(197).endswith(b"DF+D")


def _find_starts(records: Records, lists: list[list[tuple[bytes, bytes, bytes]]]) -> np.ndarray:
    """Give the time at which each record starts. EDF+D allows pauses between them."""
    # A record's first list has no text, and stamps it. Some writers leave the stamps out.
    is_stamped = [bool(own) and own[0][2][:1] == b"\x14" for own in lists]
    if all(is_stamped):
        starts = np.array([float(own[0][0]) for own in lists])
        if (np.diff(starts) > records.duration / 2).all():
            return starts
    if may_pause(records.path):
        raise ValueError("it may have pauses, but its records do not say when they start")
    first = float(lists[0][0][0]) if is_stamped[0] else 0
    return first + records.duration * np.arange(records.count)


def _read_annotations(raw: mne.io.BaseRaw, encoding: str) -> mne.Annotations:
    """Place the annotations by the samples' time, and mark each pause.

    MNE leaves them at the clock's time, and drops those that hold a line break.
    """
    records, sample = Records.of(raw), 1 / raw.info["sfreq"]
    lists = records.read_annotations()
    starts = _find_starts(records, lists)
    is_followed_by_pause = np.append(np.diff(starts) - records.duration > max(sample / 2, 2e-3), 0)

    def place(time: float) -> float:
        record = max(int(np.searchsorted(starts, time + sample / 2)) - 1, 0)
        # What happened in a pause goes just before it, where no whole trial can start.
        latest = records.duration - sample if is_followed_by_pause[record] else np.inf
        return round(record * records.duration + min(time - starts[record], latest), 9)

    notes: dict[tuple[float, float, str, int], tuple[str, ...]] = {}
    for onset, duration, texts in (entry for own in lists for entry in own if entry[2] != b"\x14"):
        start, stop = place(float(onset)), place(float(onset) + float(duration or 0))
        for text in filter(None, texts.decode(encoding).split("\x14")):
            # MNE writes an annotation once for each channel that it is about.
            bare, _, channel = text.rpartition("@@")
            if bare and channel in raw.ch_names:
                key = (start, stop - start, bare, -1)
                notes[key] = (*notes.get(key, ()), channel)
            else:
                notes[start, stop - start, text, len(notes)] = ()
    for record in np.flatnonzero(is_followed_by_pause):
        for text in ("BAD boundary", "EDGE boundary"):
            notes[(record + 1) * records.duration, 0, text, -1] = ()
    fields = ([key[field] for key in notes] for field in range(3))
    return mne.Annotations(*fields, ch_names=list(notes.values()))


def find_rates(raw: Any) -> np.ndarray:
    """Give the rate at which each channel was stored, shape (n_channels,)."""
    stored = getattr(raw, "stored_rates", {})
    return np.array([stored.get(name, raw.info["sfreq"]) for name in raw.ch_names])


def split_by_rate(raw: mne.io.BaseRaw, encoding: str) -> list[mne.io.BaseRaw]:
    """Open an EDF or BDF file's channels at their own rates, as one recording for each rate."""
    rates, parts = find_rates(raw), []
    for rate in np.unique(rates):
        picks = np.flatnonzero(rates == rate)
        with mne.use_log_level("error"):
            part = read_edf(Path(raw.filenames[0]), encoding, [raw.ch_names[i] for i in picks])
        part.info = mne.Info(mne.pick_info(raw.info, picks) | {"sfreq": float(rate)})
        parts.append(part.set_annotations(from_first_sample(raw), verbose="error"))
    return parts


def at_one_rate(raw: mne.io.BaseRaw) -> mne.io.BaseRaw:
    """Make a file whose channels differ in rate safe to read in pieces.

    MNE brings the slower channels to the fastest rate, but rightly only over whole records.
    """
    records = Records.of(raw)
    if np.ptp(records.rates) == 0:
        return raw
    length = int(records.lengths[records.channels].max())
    block, margin = (length * math.ceil(time / records.duration) for time in (_BLOCK, _MARGIN))

    def read(start: int, stop: int) -> np.ndarray:
        first = max(start - margin, 0)
        data = raw.get_data(start=first, stop=min(stop + margin, raw.n_times), verbose="error")
        return data[:, start - first : stop - first]

    derived = DerivedRaw(raw, read, block)
    derived.stored_rates = dict(zip(raw.ch_names, records.rates.tolist(), strict=True))
    return derived
