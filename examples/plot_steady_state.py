"""
Steady-state responses
======================

A person looks at one of three flickering lights, or rests. The model finds the frequencies from
the labelled trials. The data are simulated.
"""

# %%
import matplotlib.pyplot as plt

from mne_route import CovarianceClassifier
from mne_route.datasets import simulate_steady_state

epochs = simulate_steady_state(120, freqs=(8.5, 12, 15, None), effect=1.5, random_state=0)
train, test = epochs[:60], epochs[60:]
model = CovarianceClassifier(paradigm="steady-state").fit(train)

figure, axes = plt.subplots(layout="constrained")
for name, found in zip(train.event_id, model.frequencies_, strict=True):
    spectrum = train[name].compute_psd("welch", fmin=4, fmax=35, picks="Oz")
    (line,) = axes.semilogy(spectrum.freqs, 1e12 * spectrum.get_data().mean((0, 1)), label=name)
    axes.axvline(found, color=line.get_color(), linestyle=":")
axes.set(xlabel="Frequency (Hz)", ylabel="Power at Oz (µV²/Hz)", title="Dotted: as found")
axes.legend()

# %%
# The same fit decodes whichever electrodes are left.
for bads in ([], ["Oz"], ["Oz", "Fz", "C3", "C4"]):
    test.info["bads"] = bads
    print(f"Without {bads}: {model.score(test):.0%}")
