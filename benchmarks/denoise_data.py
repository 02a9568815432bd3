"""Held-out recordings and artifacts for the denoiser's benchmarks, and its peers.

The folder holds ``eegmat/Subject00_1.edf``... and ``mmidb/S001/S001R03.edf``... None of the people
or artifacts used here for scoring took part in training the shipped weights.
"""

from functools import cached_property

import mne
import numpy as np
from scipy.signal import butter, resample, sosfilt

HELD_OUT_EEGMAT = (28, 30, 31, 32, 33, 34)
HELD_OUT_MMIDB = (14, 16, 17)
MOTOR_CAP = "Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz"
TRIAL_SECONDS = 4


def rms(x, axis=-1):
    return np.sqrt(np.square(x).mean(axis, keepdims=True))


def decibels(before, after):
    return 20 * np.log10(before / after)


def read(path):
    return mne.io.read_raw_edf(path, preload=True).set_montage("colin27_1005")


def positions(inst):
    return np.array([channel["loc"][:3] for channel in inst.info["chs"]])


class Material:
    """Clean trials, and eye and muscle activity to add to them.

    ``emg`` is a ``.npy`` file of 4 s pieces of real EMG, ``(n_pieces, n_times)``. Without it, the
    muscle activity is simulated.
    """

    def __init__(self, folder, emg=None):
        self.folder, self.emg = folder, emg

    def calm_trials(self, subject):
        """Cut one person's eegmat recordings into trials."""
        paths = sorted((self.folder / "eegmat").glob(f"Subject{subject:02}_*.edf"))
        raw = mne.concatenate_raws([read(path) for path in paths])
        return mne.make_fixed_length_epochs(raw, TRIAL_SECONDS, preload=True)

    def motor_subjects(self):
        """List the people in mmidb."""
        return sorted(int(path.name[1:]) for path in (self.folder / "mmidb").glob("S???"))

    def motor_run(self, subject, run):
        """Read one mmidb run."""
        return read(self.folder / "mmidb" / f"S{subject:03}" / f"S{subject:03}R{run:02}.edf")

    def motor_trials(self, subject, h_freq=None):
        """Give imagined and executed trials of four classes, their labels and their blocks."""
        trials, labels, blocks = [], [], []
        for run in range(3, 15):
            raw = self.motor_run(subject, run).pick(MOTOR_CAP.split()).filter(1, h_freq)
            events, _ = mne.events_from_annotations(raw, {"T1": 0, "T2": 1})
            tmax = TRIAL_SECONDS - 1 / raw.info["sfreq"]
            epochs = mne.Epochs(raw, events, tmin=0, tmax=tmax, baseline=None, preload=True)
            trials.append(epochs.get_data())
            labels.append(epochs.events[:, 2] + 2 * (run % 4 in (1, 2)))
            blocks.append(np.full(len(epochs), (run - 3) // 4))
        trials, labels, blocks = map(np.concatenate, (trials, labels, blocks))
        return mne.EpochsArray(trials, epochs.info), labels, blocks

    @cached_property
    def _eye_pieces(self):
        """Each person's most active fifth of what two EOG derivations explain in 0.5-10 Hz."""
        pieces = []
        for subject in HELD_OUT_MMIDB:
            runs = [self.motor_run(subject, run).filter(0.5, 10) for run in range(4, 15, 2)]
            names, n_times = runs[0].ch_names, round(TRIAL_SECONDS * runs[0].info["sfreq"])
            data = np.hstack([run.get_data(stop=30 * n_times) for run in runs])
            fp1, fp2, f7, f8 = (data[names.index(name)] for name in ("Fp1", "Fp2", "F7", "F8"))
            eog = np.column_stack([fp1 + fp2, f7 - f8])
            explained = (eog @ np.linalg.lstsq(eog, data.T)[0]).T
            cut = explained.reshape(len(names), -1, n_times).swapaxes(0, 1)
            pieces.append(cut[cut.std((1, 2)).argsort()[-len(cut) // 5 :]])
        return np.concatenate(pieces), names

    @cached_property
    def _muscle_pieces(self):
        if self.emg is not None:
            return np.load(self.emg)
        noise = np.random.default_rng(0).standard_normal((500, 500 * TRIAL_SECONDS))
        return sosfilt(butter(2, (25, 150), "bandpass", fs=500, output="sos"), noise)

    def eyes(self, rng, n_pieces, ch_names, n_times):
        """Draw 4 s of eye activity, (n_pieces, n_channels, n_times)."""
        pieces, names = self._eye_pieces
        rows = [names.index(name) for name in ch_names]
        return resample(pieces[:, rows][rng.integers(len(pieces), size=n_pieces)], n_times, axis=-1)

    def muscle(self, rng, n_pieces, n_times):
        """Draw 4 s of muscle activity, (n_pieces, n_times)."""
        pieces = self._muscle_pieces
        return resample(pieces[rng.integers(len(pieces), size=n_pieces)], n_times, axis=-1)

    def contaminate(self, epochs, seed):
        """Add eyes to half of the trials and six muscles to half, each as strong as the EEG."""
        rng, clean, sites = np.random.default_rng(seed), epochs.get_data(), positions(epochs)
        n_epochs, _, n_times = clean.shape
        eyes = self.eyes(rng, n_epochs, epochs.ch_names, n_times)
        rim = sites[sites[:, 2].argsort()[:10]]
        origins = rng.choice(rim, 6, replace=False) + rng.normal(0, 0.015, (6, 3))
        distance = np.linalg.norm(sites[:, None] - origins, axis=-1)
        fields = np.exp(-np.square(distance / rng.uniform(0.04, 0.08, 6)))
        each = (n_epochs, 1, 1)
        since = np.linspace(0, 1, n_times) - rng.uniform(0, 1, each)
        bursts = np.exp(-np.square(since / rng.uniform(0.1, 0.4, each)))
        firing = self.muscle(rng, 6 * n_epochs, n_times).reshape(n_epochs, 6, n_times)
        muscles = fields @ (firing * rng.exponential(size=(n_epochs, 6, 1))) * bursts
        added = sum(part / rms(part, (1, 2)) * (rng.random(each) < 0.5) for part in (eyes, muscles))
        return mne.EpochsArray(clean + clean.std() * added, epochs.info)


def ica(epochs):
    """Fit extended Infomax, and drop what MNE's own detectors call ocular or muscular."""
    model = mne.preprocessing.ICA(method="infomax", fit_params={"extended": True}, random_state=0)
    model.fit(epochs)
    front = [name for name in ("Fp1", "Fp2", "Fz") if name in epochs.ch_names][:2]
    model.exclude = model.find_bads_eog(epochs, front)[0] + model.find_bads_muscle(epochs)[0]
    return model.apply(epochs.copy()).get_data()


def asr(epochs):
    """Run artifact subspace reconstruction, cutoff 20, a second at a time. Needs meegkit."""
    from meegkit.asr import ASR

    sfreq, joined = epochs.info["sfreq"], np.hstack(epochs.get_data(units="uV"))
    model = ASR(sfreq=sfreq, cutoff=20)
    model.fit(joined)
    seconds = np.array_split(joined, joined.shape[1] // sfreq, axis=1)
    cleaned = np.hstack([model.transform(second) for second in seconds])
    return 1e-6 * np.stack(np.hsplit(cleaned, len(epochs)))
