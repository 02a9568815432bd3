"""Turn the remedies in the library's messages into ones that work on the command line."""

import re

_OPTIONS = "channels|encoding|events|every|montage|overwrite|reference|tmin|tmax"
_REMEDIES = [
    (rf"(?<= )({_OPTIONS})=(?:True)?(?=\W|$)|^(tmin)=", lambda match: f"--{match[1] or match[2]}"),
    (r"(?<= )reference=average", "--reference average"),
    (r"Set the channel types, or name the", "Name the"),
    (r"(?<= )picks=", "--channels"),
    (r"as with set_eeg_reference\(\)", "as with --reference average"),
    (r"with rename_channels\(\)", "with --montage"),
    (
        r"by their exact names, or drop or rename all but one",
        "by their exact names with --channels",
    ),
    (r"Use the same unit for both", "Correct the unit in the file's header"),
    (r"Cut them with (that|the same) tmin and tmax", r"Cut them with \1 --tmin and --tmax"),
]


def as_options(message: str) -> str:
    """Name options where a message names arguments or MNE's methods."""
    for pattern, replacement in _REMEDIES:
        message = re.sub(pattern, replacement, message)  # type: ignore[call-overload]
    return message
