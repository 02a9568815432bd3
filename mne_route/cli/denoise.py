"""``mne-route denoise``: clean a recording, and write it through MNE."""

import warnings
from argparse import Namespace
from pathlib import Path

import mne

import mne_route

from .outputs import check_outputs, staged
from .recordings import Recording, open_recording
from .terminal import say

_FIF = (".fif", ".fif.gz")
_RAW_FORMATS, _EPOCHS_FORMATS = (*_FIF, ".edf", ".bdf", ".vhdr", ".set"), (*_FIF, ".set")


def run(args: Namespace) -> None:
    """Clean the good EEG channels, and keep everything else."""
    recording, output = open_recording(args.input), args.output
    is_raw = isinstance(recording, mne.io.BaseRaw)
    formats = _RAW_FORMATS if is_raw else _EPOCHS_FORMATS
    if not output.name.endswith(formats):
        raise ValueError(f"Cannot write {output}: its name must end in {', '.join(formats)}.")
    inputs = [args.input, *filter(None, recording.filenames if is_raw else ())]
    beside = [output.with_suffix(end) for end in (".eeg", ".vmrk") if output.suffix == ".vhdr"]
    check_outputs([output, *beside], args.overwrite, inputs)
    cleaned = mne_route.BandRouteDenoiser(strength=args.strength).apply(recording)
    with staged(output, args.overwrite, inputs) as file:
        try:
            _write(cleaned, file)
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"Cannot write {output}: {error} FIF holds any recording.") from error
    say(f"Wrote {output}")


def _write(recording: Recording, path: Path) -> None:
    if path.name.endswith(_FIF):
        recording.save(path)
        return
    if bads := recording.info["bads"]:
        warnings.warn(f"Only FIF can mark channels as bad: {', '.join(bads)}.", stacklevel=1)
    if isinstance(recording, mne.BaseEpochs):
        recording.export(path)
    else:
        # With one range for all, a single large offset would take every channel's resolution.
        recording.export(path, physical_range="channelwise")
