"""Tell in which unit each channel's samples are."""

import mne
from mne.io.constants import FIFF

VOLTS = "µV"
_VOLTAGES = ("V", "mV", "µV", "uV", "nV")
_NAMES = {FIFF.FIFF_UNIT_T: "T", FIFF.FIFF_UNIT_T_M: "T/m", FIFF.FIFF_UNIT_CEL: "C"}
_NAMES |= {FIFF.FIFF_UNIT_S: "S", FIFF.FIFF_UNIT_MOL: "M", FIFF.FIFF_UNIT_V: VOLTS}


def find_units(raw: mne.io.BaseRaw) -> list[str]:
    """Give the unit in which to write each channel; "" if it has none.

    Samples are in that unit, except that those to be written in microvolts are in volts.
    """
    # Only this private attribute knows units such as %, and that a file gave none.
    stored, units = raw._orig_units, []
    is_brainvision = "BrainVision" in type(getattr(raw, "source", raw)).__name__
    for channel, kind in zip(raw.info["chs"], raw.get_channel_types(), strict=True):
        unit = stored.get(channel["ch_name"], _NAMES.get(channel["unit"], ""))
        if kind == "stim" or unit == "n/a":
            unit = ""
        elif unit in _VOLTAGES:
            unit = VOLTS
        elif is_brainvision and unit in ("µS", "uS"):
            unit = "S"  # The reader has scaled them.
        units.append(unit)
    return units
