"""
Decode a live stream while an electrode comes loose
===================================================

A model is fitted on filtered trials. Then ``mne-lsl`` replays an unfiltered file over the Lab
Streaming Layer, and the model decodes it. Partway through, C3 drowns in noise, and nobody marks it
bad. All data are simulated. This needs ``pip install ".[lsl]"``.
"""

# %%
# Fit offline
# -----------
# The trials are half a second longer at each end than the window to be decoded, so that
# ``max_shift`` can train on shifted crops. Sliding windows are not aligned to a cue.
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import mne
import numpy as np
from mne_lsl.lsl import StreamInlet, resolve_streams
from mne_lsl.player import PlayerLSL

from mne_route import TriRouterClassifier
from mne_route.datasets import simulate_motor_imagery
from mne_route.deploy import StreamingDecoder

mne.set_log_level("warning")
train = simulate_motor_imagery(60, duration=2.5, effect=0.6, random_state=0).filter(8, 30)
model = TriRouterClassifier(max_shift=0.5, random_state=0).fit(train)

# %%
# Make a recording to replay
# --------------------------
# A trigger channel holds each trial's code. C3 is loose from the fourth second to the eighth.
trials = simulate_motor_imagery(6, duration=2.5, effect=0.6, random_state=1)
eeg, sfreq = np.hstack(trials.get_data()), trials.info["sfreq"]
loose = slice(int(4 * sfreq), int(8 * sfreq))
eeg[trials.ch_names.index("C3"), loose] = np.random.default_rng(0).normal(0, 2e-4, int(4 * sfreq))
trigger = np.zeros(eeg.shape[1])
trigger[trials.events[:, 0]] = trials.events[:, 2]
info = mne.create_info([*trials.ch_names, "STI"], sfreq, ["eeg"] * len(eeg) + ["stim"])
folder = TemporaryDirectory()
recording = Path(folder.name, "replay_raw.fif")
mne.io.RawArray(np.vstack([eeg, trigger]), info).save(recording)

# %%
# LSL announces streams to the whole local network unless told otherwise. These settings keep
# the replay on this computer; leave them out to find an amplifier on another.
settings = Path(folder.name, "lsl_api.cfg")
settings.write_text(
    "[ports]\nIPv6 = disable\nPortRange = 0\n"
    "[multicast]\nResolveScope = machine\nListenAddress = 127.0.0.1\nInterfaces = {127.0.0.1}\n"
    "AddressesOverride = {127.0.0.1}\n[log]\nlevel = -3\n"
)
os.environ["LSLAPICFG"] = str(settings)

# %%
# Decode
# ------
# The decoder matches the stream's channels by name, and answers both four times a second and
# after each cue. With an amplifier, only the player goes.
decisions, truth = [], {}
with PlayerLSL(recording, chunk_size=16, name="mne-route-example"):
    inlet = StreamInlet(resolve_streams(timeout=10, name="mne-route-example")[0])
    inlet.open_stream(timeout=10)
    decoder = StreamingDecoder(model, inlet.get_sinfo().get_channel_info(), step=0.25)
    while len(decisions) < 55:
        samples, timestamps = inlet.pull_chunk(timeout=0.05)
        for row in np.flatnonzero(samples[:, -1]):
            decoder.cue(timestamps[row])
            truth[timestamps[row]] = int(samples[row, -1])
        decisions += decoder.push(samples.T, timestamps)
    inlet.close_stream()
folder.cleanup()

for decision in decisions:
    if decision.cue is not None:
        answer = decision.problem or decision.label
        print(f"cue {truth[decision.cue]}: decoded {answer}, without {list(decision.missing)}")

# %%
# C3 is left out of every window that its fault touches, and then returns.
sliding = [d for d in decisions if d.cue is None and d.problem is None]
cued = [d for d in decisions if d.cue is not None]
start = sliding[0].time
times, without_c3 = [d.time - start for d in sliding], ["C3" in d.missing for d in sliding]
fig, ax = plt.subplots(figsize=(8, 3.2), layout="constrained")
ax.fill_between(times, 0, 1, where=without_c3, color="0.9", label="C3 left out")
ax.plot(times, [d.probabilities[1] for d in sliding], label="Sliding window")
ax.plot([d.time - start for d in cued], [truth[d.cue] - 1 for d in cued], "ko", label="True class")
ax.set(xlabel="Time (s)", ylabel="Probability of the right hand", title="Simulated stream")
fig.legend(loc="outside lower center", ncols=3)
plt.show()
