"""The built-in example: UCI Adult, training and test rows together, with its real missing values."""

from pathlib import Path

from fairmiss_stats.reading.presets import Preset

NAME = "adult"
PATH = Path(__file__).parent / "builtin" / "adult.parquet"
_CREDIT = "Adult: Becker and Kohavi (1996), UCI Machine Learning Repository, doi:10.24432/C5XW20, CC BY 4.0."


def preset(columns: tuple[str, ...]) -> Preset:
    # fnlwgt is the census's sampling weight, not a trait of the person.
    features = tuple(name for name in columns if name not in ("income", "sex", "fnlwgt"))
    return Preset(outcome="income", positive=">50K", group="sex", features=features, credit=_CREDIT)
