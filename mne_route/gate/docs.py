"""Parameter descriptions that several docstrings share."""

import re
from textwrap import dedent, indent

SHARED_DOCS = {
    "input": """
        picks : str | slice | list | None
            Channel types, names or indices. None takes the EEG channels.
        sfreq : float | None
            The sampling rate of plain arrays, in Hz.
        info : mne.Info | None
            Describes plain arrays, in place of ``sfreq``.""",
}


def fill_doc[Documented](documented: Documented) -> Documented:
    """Replace each docstring line ``%(name)s`` with that entry of ``SHARED_DOCS``."""
    documented.__doc__ = re.sub(
        r"(?m)^( *)%\((\w+)\)s$",
        lambda match: indent(dedent(SHARED_DOCS[match[2]]).strip(), match[1]),
        documented.__doc__ or "",
    )
    return documented
