import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def drawn():
    """Draw every figure that a test made, which is when bad text fails, and close it."""
    plt.switch_backend("agg")
    yield
    try:
        for number in plt.get_fignums():
            plt.figure(number).canvas.draw()
    finally:
        plt.close("all")
