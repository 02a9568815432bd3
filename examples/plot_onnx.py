"""
Run a model without torch
=========================

A classifier is exported to ONNX, and the file is run with onnxruntime and NumPy alone. The data
are simulated. Exporting needs ``pip install ".[onnx]"``.
"""

# %%
# Export
# ------
# Test trials are saved too, each with its own set of missing channels.
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mne_route import TriRouterClassifier
from mne_route.datasets import simulate_motor_imagery
from mne_route.deploy import export_onnx

train = simulate_motor_imagery(60, random_state=0)
model = TriRouterClassifier(random_state=0)
model.fit(train, np.where(train.events[:, 2] == 1, "left", "right"))
folder = TemporaryDirectory()
export_onnx(model, Path(folder.name, "model.onnx"))

test = simulate_motor_imagery(40, random_state=1).get_data()
present = np.random.default_rng(0).random(test.shape[:2]) > np.linspace(0, 0.7, 40)[:, None]
np.savez(Path(folder.name, "trials.npz"), eeg=test.astype(np.float32), mask=present)

# %%
# On the device
# -------------
# This part uses nothing of mne_route. The file says what it expects, and takes unfiltered samples.
import json

import onnxruntime

session = onnxruntime.InferenceSession(Path(folder.name, "model.onnx"))
facts = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
print(f"{facts['n_times']} samples at {facts['sfreq']} Hz of {', '.join(facts['ch_names'])}")

with np.load(Path(folder.name, "trials.npz")) as trials:
    (probabilities,) = session.run(None, {"eeg": trials["eeg"], "mask": trials["mask"]})
print(np.take(facts["classes"], probabilities.argmax(1))[:8])

# %%
# Compare with the estimator
# --------------------------
import matplotlib.pyplot as plt

folder.cleanup()
expected = model.predict_proba(np.where(present[..., None], test, np.nan))
difference = abs(probabilities - expected).max(1)
fig, ax = plt.subplots(figsize=(6, 3.2), layout="constrained")
ax.semilogy((~present).sum(1), difference, "o")
ax.set(xlabel="Missing channels", ylabel="Difference in probability")
ax.set_title("ONNX against the estimator, on simulated trials")
plt.show()
