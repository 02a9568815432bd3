"""The manual's code runs. Nothing here downloads."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import pytest

ROOT = Path(__file__).parents[1]
BLOCKS = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    for page in [ROOT / "README.md", *sorted(ROOT.glob("doc/*.md"))]
}
# It opens sockets, so deploy/test_lsl.py runs it.
LIVE = ROOT / "examples" / "plot_live_stream.py"


@pytest.fixture(autouse=True)
def no_windows_or_leftovers(tmp_path, monkeypatch):
    plt.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda **options: None)
    with mne.use_log_level("warning"):
        yield
    plt.close("all")


@pytest.mark.parametrize("page", [p for p in BLOCKS if BLOCKS[p]])
def test_a_pages_code_runs(page):
    namespace = {}
    for block in BLOCKS[page]:
        exec(block, namespace)
    if page in ("README.md", "getting_started.md"):
        assert namespace["scores"].mean() > 0.7


@pytest.mark.parametrize(
    "path", sorted(set(ROOT.glob("examples/plot_*.py")) - {LIVE}), ids=lambda p: p.stem
)
def test_an_example_runs_and_draws(path):
    runpy.run_path(str(path), run_name="__main__")
    assert plt.get_fignums()
