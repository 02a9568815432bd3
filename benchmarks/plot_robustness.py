"""Draw doc/robustness.png from the tables in doc/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOC = Path(__file__).parents[1] / "doc"
SERIES = {
    "trirouter": ("TriRouter, one fit", "#0072B2", "o"),
    "tangent-refit": ("Tangent space, trained again for each loss", "#009E73", "D"),
    "tangent-spline": ("Tangent space, splines", "#D55E00", "s"),
    "csp-spline": ("CSP + LDA, splines", "#CC79A7", "^"),
}
PANELS = {
    "mmidb-rhythm": ("PhysioNet, 8–30 Hz: 4 classes, 60 trials", 22, [0, 6, 11, 17], 25),
    "graz2b": ("Graz 2b: 2 classes, 360 trials", 3, [0, 1, 2], 50),
}

if __name__ == "__main__":
    page = (DOC / "benchmarks.md").read_text("utf-8")
    figure, panels = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
    for axes, (track, (title, size, counts, chance)) in zip(panels, PANELS.items(), strict=True):
        table = page.partition(f"\n| {track} |")[2]
        for name, (label, colour, marker) in SERIES.items():
            cells = re.search(rf"\| {name} \|(.*)", table)[1].split("|")[: len(counts)]
            axes.plot(counts, list(map(float, cells)), color=colour, marker=marker, label=label)
        axes.axhline(chance, color="grey", linestyle=":", label="Chance")
        axes.set(title=title, xlabel=f"Missing electrodes, of {size}", xticks=counts)
        axes.set_ylabel("Accuracy (%)")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(DOC / "robustness.png", dpi=110)
