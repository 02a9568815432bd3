"""Draw doc/denoiser.png: artifacts go, and a seizure stays. Neither recording was trained on.

Example: python benchmarks/denoise_picture.py FOLDER doc/denoiser.png
The folder is that of denoise_unmixed.py.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import mne
from recordings import mmidb_raw

from mne_route import BandRouteDenoiser
from mne_route.viz import plot_denoised_traces

SHOWN = ["Fp1", "F7", "F8", "Fz", "T7", "C3", "O1"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    mne.set_log_level("error")
    seizure = mne.io.read_raw(args.folder / "clinical" / "001.edf", preload=True)
    panels = (
        ("Blinks go", "PhysioNet; Schalk et al., 2004", mmidb_raw(args.folder, 16, 3), 20),
        ("A seizure stays", "SPaRCNet; Jing et al., 2023", seizure, 20),
    )
    figure, axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    for ax, (title, credit, raw, start) in zip(axes, panels, strict=True):
        cleaned = BandRouteDenoiser().apply(raw)
        plot_denoised_traces(
            raw, cleaned, picks=SHOWN, start=start, duration=6, axes=ax, show=False
        )
        ax.set_title(title, loc="left")
        ax.set_xlabel(f"Time (s)\nData: {credit} (ODC-By 1.0)")
    figure.savefig(args.output, dpi=110)
