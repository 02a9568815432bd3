"""Find where a continuous recording was cut or paused: no trial or filter may run across."""

import re
from itertools import pairwise

import mne
import numpy as np

# The samples inside such a span are padding.
_SKIPPED = "bad_acq_skip"
_SPLICE = re.compile(
    r"(comment/|bad interval/)?("  # BrainVision puts these before the marks of other programs.
    r"(bad|edge)[ _]boundary|edge"  # MNE
    r"|boundary|-99(\.0)?"  # EEGLAB
    r"|new segment|dc correction"  # BrainVision
    r"|32766"  # GDF: a new segment, after a break
    rf"|{_SKIPPED})(/.*)?"
)


def is_splice(description: str) -> bool:
    """Tell whether an annotation marks a break in the recording."""
    return bool(_SPLICE.fullmatch(description.strip().lower()))


def find_stretches(raw: mne.io.BaseRaw) -> list[slice]:
    """List the unbroken runs of samples, in order, as indices of ``raw.get_data()``.

    Together they cover the recording. A pause that was padded is a run of its own.
    """
    notes, cuts = raw.annotations, {0, int(raw.n_times)}
    for onset, duration, text in zip(notes.onset, notes.duration, notes.description, strict=True):
        if is_splice(text):
            # An EEGLAB boundary lasts as long as the samples that were cut out.
            ends = np.array([0, duration * (_SKIPPED in text.lower())])
            samples = (onset - raw.first_time + ends) * raw.info["sfreq"]
            # EEGLAB marks the point half way between two samples: take the later one.
            cuts.update(np.floor(samples + 0.6).astype(int).clip(0, raw.n_times).tolist())
    return [slice(start, stop) for start, stop in pairwise(sorted(cuts))]
