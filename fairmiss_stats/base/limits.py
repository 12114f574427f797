"""Stated limits, set well above real use. Past one, we refuse before any work starts."""

from fairmiss_stats.base.errors import FairmissError

MAX_COLUMNS = 20_000
MAX_EXPANDED_PEOPLE = 10_000_000
MAX_GROUPS = 500
MAX_IMPUTATIONS = 1_000
MAX_PEOPLE = 100_000_000_000
MAX_ROWS_BY_GROUPS = 20_000_000
MAX_SLICES = 200
MAX_STUDY_CELLS = 1_000_000


def require_within(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise FairmissError(f"{count:,} {what} is past the limit of {limit:,}. {remedy}")
