"""``mne-route denoise``: clean a recording, and write it through MNE."""

from argparse import Namespace

import mne

import mne_route

from .exporting import EPOCHS_FORMATS, RAW_FORMATS, write_recording
from .outputs import check_outputs, staged
from .recordings import open_recording
from .terminal import say, wants_progress


def run(args: Namespace) -> None:
    """Clean the good EEG channels, and keep everything else."""
    recording, output = open_recording(args.input), args.output
    is_raw = isinstance(recording, mne.io.BaseRaw)
    formats = RAW_FORMATS if is_raw else EPOCHS_FORMATS
    if not output.name.endswith(formats):
        raise ValueError(f"Cannot write {output}: its name must end in {', '.join(formats)}.")
    inputs = [args.input, *filter(None, recording.filenames if is_raw else ())]
    beside = [output.with_suffix(end) for end in (".eeg", ".vmrk") if output.suffix == ".vhdr"]
    check_outputs([output, *beside], args.overwrite, inputs)
    denoiser = mne_route.BandRouteDenoiser(strength=args.strength, verbose=wants_progress())
    cleaned = denoiser.apply(recording)
    with staged(output, args.overwrite, inputs) as file:
        try:
            write_recording(cleaned, file)
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"Cannot write {output} ({error}). Try a .fif file.") from error
    say(f"Wrote {output}")
