"""Levels of a group's column that say only that the group is not known, such as "Declined to state"."""

import re
from collections.abc import Collection

import pandas as pd

from fairmiss_stats.base.limits import MAX_GROUPS
from fairmiss_stats.data.levels import factorized
from fairmiss_stats.data.names import folded

_PLACEHOLDERS = ("?", "n/a", "#n/a", "null", "nan", "<na>", "blank", "(blank)")
_NOT_KNOWN = re.compile(
    r"\b(unk(nown)?|missing|un(disclosed|specified|reported|recorded|available|declared|determined|defined|sure)"
    r"|unable to|withheld|refus(ed|al)|decline[ds]?|no ?(answer|response|data|information)"
    r"|(prefer|prefers|choose|chose|rather) not|not ?(known|recorded|stated|available|applicable|provided|specified"
    r"|reported|disclosed|given|collected|asked|answered|identified|declared|ascertained|sure)"
    r"|(do not|did not|don ?t|didn ?t) (know|wish|want|answer|disclose|respond|say|self identify|identify))\b"
)
_FILLER = re.compile(
    r"\b(race|ethnicity|ethnic|origin|sex|gender|age|religion|group|status|patient|applicant|information|data|i|would|to|or"
    r"|and|by|state|say|answer|specify|self|identify|disclose|respond|provide|obtain|determine|invalid|\d+"
    r"|in mail internet or telephone application)\b"
)


def means_unknown(level: object) -> bool:
    """Only where it names no group besides: "Other or unknown" and "Asian, not specified" are groups."""
    text = folded(level)
    rest, n_found = _NOT_KNOWN.subn("", " ".join(re.findall(r"[^\W_]+", text)))
    return text in _PLACEHOLDERS or (n_found > 0 and not _FILLER.sub("", rest).strip())


def unknown_levels(column: pd.Series, kept: Collection[str]) -> list[object]:
    """`kept` are the folded names of levels that the user wants audited as groups."""
    if column.dtype.kind != "O":
        return []
    # A column with more values than this is refused as a grouping.
    levels = factorized(column)[1][: 4 * MAX_GROUPS]
    return [level for level in levels if means_unknown(level) and folded(level) not in kept]
