"""Spectra and covariances: what the linear model reads, under any mask."""
