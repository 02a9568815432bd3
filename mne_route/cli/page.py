"""The parts of a report's page. Users' text stays text in all of them."""

from base64 import b64encode
from collections.abc import Iterable
from html import escape
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import mne
import pandas as pd
from matplotlib.figure import Figure

from ..io.outputs import staged
from .terminal import printable

# A title, a figure or a table, and a caption.
Section = tuple[str, Figure | pd.DataFrame, str]
_CSS = """
.table-sm td, .table-sm th { padding: 0.2rem 0.6rem !important; font-size: 0.85rem; }
.table-sm tbody th, .table-sm td:first-child { white-space: nowrap; }
h6 { font-weight: bold; margin-top: 1rem; }
"""


def start_report(title: str) -> mne.Report:
    """Make an empty report, and draw from now on without a screen."""
    plt.switch_backend("agg")
    report = mne.Report(title=title)
    report.add_custom_css(_CSS)
    return report


def add_sections(report: mne.Report, sections: Iterable[Section], tag: str) -> None:
    """Add figures and tables, each under its title and with its caption."""
    for title, content, caption in sections:
        if isinstance(content, Figure):
            report.add_html(_as_image(content, title) + as_text(caption), title, tags=tag)
        else:
            report.add_html(as_text(caption) + as_table(content, index=False), title, tags=tag)


def save_report(report: mne.Report, path: Path, overwrite: bool) -> None:
    """Write the page under any name. MNE would choose a format by its ending."""
    with staged(path, overwrite) as file:
        Path(report.save(file.with_name("page.html"), open_browser=False)).replace(file)


def as_text(text: str, tag: str = "p") -> str:
    """Give text as HTML."""
    return f'<{tag} style="white-space: pre-wrap">{escape(printable(text))}</{tag}>'


def _as_image(figure: Figure, title: str) -> str:
    # Report.add_figure shears a figure whose scaled width is not a whole number of pixels.
    image = BytesIO()
    figure.savefig(image, format="png", dpi=150)
    plt.close(figure)
    return (
        f'<img class="img-fluid d-block mb-2" alt="{escape(title)}" '
        f'width="{100 * figure.get_figwidth():.0f}" '
        f'src="data:image/png;base64,{b64encode(image.getvalue()).decode()}">'
    )


def as_table(table: pd.DataFrame, **options: Any) -> str:
    """Give a table as HTML."""
    table = table.map(lambda value: printable(value) if isinstance(value, str) else value)
    classes, number = "table table-sm table-striped w-auto", "{:.3f}".format
    html = table.to_html(classes=classes, border=0, justify="left", float_format=number, **options)
    return f'<div class="table-responsive">{html}</div>'
