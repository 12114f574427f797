"""The one error and the one warning that users see."""

from collections.abc import Iterable
from difflib import get_close_matches

from fairmiss_stats.base.language import translated

_NAMES_SHOWN = 12


class FairmissError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> try:
    ...     fm.read("adult", columns=["agee"])
    ... except fm.FairmissError as error:
    ...     print(error)
    There is no column 'agee'. Did you mean 'age'?
    """

    def __str__(self) -> str:
        return translated(super().__str__())


class FairmissWarning(UserWarning):
    """Something that the user should know about a result. The report says it too.

    Examples
    --------
    >>> import warnings
    >>> import fairmiss_stats as fm
    >>> with warnings.catch_warnings(action="ignore", category=fm.FairmissWarning):
    ...     people = fm.read("adult", na={"capital_gain": [99999]})
    >>> int(people["capital_gain"].isna().sum())
    244
    """

    def __str__(self) -> str:
        return translated(super().__str__())


def listed(names: Iterable[object]) -> str:
    """Quoted names for a message, cut short when there are many."""
    quoted = [repr(str(name)) for name in names]
    rest = len(quoted) - _NAMES_SHOWN
    return ", ".join(quoted[:_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


def unknown(kind: str, name: object, known: Iterable[object]) -> FairmissError:
    """The error for a name that is not among the known ones, with the nearest that is."""
    choices = {str(choice).casefold(): str(choice) for choice in known}
    nearest = get_close_matches(str(name).casefold(), choices, n=1)
    remedy = f"Did you mean {choices[nearest[0]]!r}?" if nearest else f"Choose from {listed(choices.values())}."
    return FairmissError(f"There is no {kind} {str(name)!r}. {remedy if choices else 'There are none at all.'}")


def require_known(kind: str, names: Iterable[object], known: Iterable[object]) -> None:
    choices = list(known)
    for name in names:
        if name not in choices:
            raise unknown(kind, name, choices)
