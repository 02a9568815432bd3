"""Match event codes by their names: each recording numbers its events in its own way."""

from dataclasses import replace

import numpy as np

from .trials import EventId, Trials


def match_events(pieces: list[Trials], known: EventId = ()) -> list[Trials]:
    """Recode pieces so that a name has one code throughout: that of ``known``, or its first.

    Every piece that comes back has the joint ``event_id``.
    """
    if all(p.codes is None or (known and p.event_id == known) for p in pieces):
        return pieces
    code_of, recoded = dict(known), []
    for piece in pieces:
        codes = piece.codes
        if codes is not None:
            own = {code: name for name, code in piece.event_id}
            used, index = np.unique(codes, return_inverse=True)
            codes = np.array(
                [
                    _enter(own.get(code, str(code)), code, code_of, used[-1])
                    for code in used.tolist()
                ]
            )[index]
        recoded.append(codes)
    joint = tuple(code_of.items())
    return [replace(p, codes=c, event_id=joint) for p, c in zip(pieces, recoded, strict=True)]


def _enter(name: str, code: int, code_of: dict[str, int], highest: int) -> int:
    """Give a name's code. A new name keeps its own unless that means another class."""
    if name in code_of:
        return code_of[name]
    holders = {other for other, taken in code_of.items() if taken == code}
    # MNE names an unnamed event by its code, which then matches any word for that code.
    if name == str(code) and holders and not any(map(str.isdigit, holders)):
        return code
    is_free = not holders or (holders == {str(code)} and not name.isdigit())
    code_of[name] = code if is_free else int(max(highest, *code_of.values())) + 1
    return code_of[name]
