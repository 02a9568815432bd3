import pytest
import torch

from mne_route.features.spectrum import BandSpectrum


@pytest.mark.parametrize("transient", [False, True])
@pytest.mark.parametrize(("n_times", "band"), [(641, (4, 40)), (129, (0.5, 80)), (82, (1, 80))])
def test_an_awkward_length_gets_the_same_coefficients_as_by_an_fft(n_times, band, transient):
    spectrum = BandSpectrum(n_times, 160, band, transient)
    noise = torch.randn(2, 3, n_times, generator=torch.Generator().manual_seed(0))
    x = noise + torch.linspace(0, 100, n_times)
    assert spectrum.matrix is not None
    by_product, spectrum.matrix = spectrum(x), None
    torch.testing.assert_close(by_product, spectrum(x), atol=5e-3, rtol=1e-4)
