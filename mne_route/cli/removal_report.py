"""The report of ``mne-route denoise``: where and when it cleaned, before and after."""

import shlex
import warnings
from argparse import Namespace
from collections.abc import Iterator

import mne
import numpy as np
import pandas as pd

from .. import __version__, viz
from ..io import Removal, read_recording
from .page import Section, add_sections, as_text, start_report

_TRACE_SECONDS, _SPECTRUM_SECONDS, _N_TRACES, _MOST_SPANS = 10.0, 300.0, 8, 200


def build_report(removal: Removal, summary: list[str], args: Namespace) -> mne.Report:
    """Build the report from the two files, so that it shows what was written."""
    report = start_report("What the denoiser removed")
    command = as_text(f"{shlex.join(['mne-route', *args.argv])}\nmne-route {__version__}", "pre")
    report.add_html("".join(map(as_text, summary)) + command, "Summary", tags="results")
    with warnings.catch_warnings(action="ignore"):
        before = read_recording(args.input, encoding=args.encoding)
        is_copied = args.input.suffix.lower() == args.output.suffix.lower()
        after = read_recording(args.output, encoding=args.encoding if is_copied else "utf-8")
    if names := list(removal.channel_shares):
        draw = _draw_recording if isinstance(before, mne.io.BaseRaw) else _draw_trials
        add_sections(report, draw(before, after, names, removal), "results")
    add_sections(report, _tabulate(removal), "results")
    return report


def _draw_recording(
    before: mne.io.BaseRaw, after: mne.io.BaseRaw, names: list[str], removal: Removal
) -> Iterator[Section]:
    def excerpt(middle: float, seconds: float) -> tuple[list[mne.io.BaseRaw], str]:
        sfreq = before.info["sfreq"]
        length = min(round(seconds * sfreq), before.n_times)
        start = int(np.clip(middle * sfreq - length / 2, 0, before.n_times - length))
        info = mne.create_info(names, sfreq, "eeg")
        pair = [raw.get_data(names, start, start + length) for raw in (before, after)]
        when = f"From {start / sfreq:.1f} to {(start + length) / sfreq:.1f} s of the recording."
        return [mne.io.RawArray(np.nan_to_num(data), info) for data in pair], when

    notes = removal.annotations
    for kind in sorted(set(notes.description.tolist())):
        longest = np.argmax(notes.duration * (notes.description == kind))
        pair, when = excerpt(notes.onset[longest] + notes.duration[longest] / 2, _TRACE_SECONDS)
        yield f"The longest {kind} span", viz.plot_denoised_traces(*pair, show=False), when
    pair, when = excerpt(before.duration / 2, _SPECTRUM_SECONDS)
    yield "Spectra", viz.plot_denoised_spectra(*pair, picks=names, show=False), when


def _draw_trials(
    before: mne.BaseEpochs, after: mne.BaseEpochs, names: list[str], removal: Removal
) -> Iterator[Section]:
    shown = names[:_N_TRACES]
    change = np.nansum(np.square(before.get_data(shown) - after.get_data(shown)), (1, 2))
    worst = int(change.argmax())
    figure = viz.plot_denoised_traces(before, after, picks=shown, epoch=worst, show=False)
    yield "The trial that changed most", figure, f"Trial {worst}, counted from 0."
    figure = viz.plot_denoised_spectra(before, after, picks=names, show=False)
    yield "Spectra", figure, "The mean over the trials and the cleaned channels."


def _tabulate(removal: Removal) -> Iterator[Section]:
    shares, notes = removal.channel_shares, removal.annotations
    table = pd.DataFrame(
        {"channel": list(shares), "removed": [f"{s:.1%}" for s in shares.values()]}
    )
    yield "Channels", table, "The share of each channel's power at 1-45 Hz."
    if len(notes):
        spans = pd.DataFrame(
            {
                "onset (s)": notes.onset,
                "duration (s)": notes.duration,
                "kind": notes.description.tolist(),
            }
        )
        longest = spans.nlargest(_MOST_SPANS, "duration (s)").sort_index()
        yield "Spans", longest, f"The longest {len(longest)} of {len(spans)} cleaned spans."
