"""
Clean a continuous recording, beside ICA
========================================

Two minutes of real EEG with real blinks, from PhysioNet (Schalk et al. 2004, ODC-By 1.0). MNE
downloads 2.5 MB on first use.
"""

# %%
import time

import mne
from mne.datasets import eegbci

from mne_route import BandRouteDenoiser, viz

mne.set_log_level("warning")
raw = mne.io.read_raw_edf(eegbci.load_data(1, [4], update_path=False)[0], preload=True)
eegbci.standardize(raw)
raw.filter(1, None)
shown = {"picks": ["Fp1", "Fp2", "F7", "Fz", "C3", "Pz"], "start": 10, "duration": 10}

# %%
# The denoiser needs no fit, no montage and no choice of components.
denoiser, start = BandRouteDenoiser(), time.perf_counter()
cleaned = denoiser.apply(raw)
print(f"BandRouteDenoiser: {time.perf_counter() - start:.1f} s")
viz.plot_denoised_traces(raw, cleaned, **shown)

# %%
# ICA, dropping the components that follow the frontal channels. It subtracts them at all times,
# whereas the denoiser acts only where its gates open.
start = time.perf_counter()
ica = mne.preprocessing.ICA(20, method="infomax", random_state=0).fit(raw)
ica.exclude = ica.find_bads_eog(raw, ["Fp1", "Fp2"])[0]
by_ica = ica.apply(raw.copy())
print(f"ICA: {time.perf_counter() - start:.1f} s")
viz.plot_denoised_traces(raw, by_ica, **shown)

# %%
viz.plot_gates(denoiser, raw, start=10, duration=10)
viz.plot_denoised_spectra(raw, cleaned)
