"""How the shipped weights are made. Run ``python -m mne_route.denoising.pretraining --help``."""
