"""Turn the remedies in the library's messages into ones that work on the command line."""

import re

_OPTIONS = "channels|encoding|events|every|montage|overwrite|reference|tmin|tmax"
_REMEDIES = [
    (rf"(?<= )({_OPTIONS})=(?:True)?(?=\W|$)|^(tmin)=", lambda match: f"--{match[1] or match[2]}"),
    (r"(?<= )reference=average", "--reference average"),
    (r"Set the channel types, or name the", "Name the"),
    (r"(?<= )picks=", "--channels"),
    (r"with set_eeg_reference\(\)\..*says so\.", "with --reference: average, or channels."),
    (r"the channel names and info\['bads'\]", "the channel names and those marked bad"),
    (r"Call set_montage\(\)", "Pass --montage"),
    (r"l_freq=(\S+) and h_freq=", r"\1 and "),
    (r"or clean the recording first with .*", "or clean the recording with mne-route denoise."),
    (r"re-centre with mne_route\.replay.*?partial_fit", "leave out --no-recentre, or fit again"),
    (r"add labelled trials with partial_fit, or fit again", "fit again with --pretrained"),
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
