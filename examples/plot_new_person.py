"""
A new person
============

A model trained on five people meets a sixth: as it is, re-centred on unlabelled trials, and
fine-tuned on twelve labelled ones. The people are simulated.
"""

# %%
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np

import mne_route
from mne_route import TriRouterClassifier
from mne_route.datasets import simulate_motor_imagery

others = [simulate_motor_imagery(60, subject=n, random_state=n) for n in range(5)]
source = TriRouterClassifier(random_state=0).fit(others, groups=np.repeat(range(5), 60))

newcomer = simulate_motor_imagery(112, subject=5, random_state=5)
calibration, test = newcomer[:12], newcomer[12:]

# %%
with TemporaryDirectory() as folder:
    mne_route.save(source, path := Path(folder, "five people.safetensors"))
    models = {
        "No calibration": source,
        "Adapted, no labels": mne_route.adapt(source, calibration),
        "Own trials only": TriRouterClassifier(random_state=0).fit(calibration),
        "Fine-tuned": TriRouterClassifier(pretrained=path, random_state=0).fit(calibration),
    }

_, axes = plt.subplots(figsize=(6, 2.5), layout="constrained")
axes.bar_label(axes.barh(list(models), [100 * model.score(test) for model in models.values()]))
axes.axvline(50, color="black", linestyle=":")
axes.set(xlabel="Accuracy on simulated trials (%); the dotted line is chance", xlim=(0, 105))
axes.invert_yaxis()
plt.show()
