"""Draw a mask by one of the mechanisms.

Every cell has its own uniform number, fixed by the seed and the column's name. So, for one seed, a mask at a higher
rate contains the mask at a lower one, and `ss-mar` contains `ws-mar`, which contains `mar`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from fairmiss_stats.base.errors import FairmissError, listed, require_known
from fairmiss_stats.base.limits import MAX_GROUPS, require_within
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.validation import Count, Rate, Real, Whole, checked
from fairmiss_stats.data.names import as_list, require_unique
from fairmiss_stats.missingness.logistic import linear_form, solve_intercept
from fairmiss_stats.missingness.mask import Mask
from fairmiss_stats.missingness.mimic import Patterns, learn_patterns
from fairmiss_stats.missingness.structure import columns_from_edges, most_informative, rows_at_levels

STRUCTURED = ("mar", "mnar", "ws-mar", "ws-mnar", "ss-mar", "ss-mnar")
MECHANISMS = ("mcar", *STRUCTURED, "logistic", "mimic")

Names = str | Sequence[Any] | None

_USED_BY = {
    "columns": ("mcar", "logistic"),
    "coefficients": ("logistic",),
    "intercept": ("logistic",),
    "covariates": ("mimic",),
    "patterns": ("mimic",),
}


@dataclass(frozen=True)
class _Draw:
    cells: dict[Any, np.ndarray]
    probabilities: np.ndarray
    recipe: dict[str, Any]


def ampute(
    frame: pd.DataFrame,
    mechanism: str,
    rate: float | None = None,
    *,
    group: Any = None,
    level: Any = None,
    related: Names | int = None,
    predictive: Names | int = None,
    outcome: Any = None,
    edges: Iterable[Sequence[Any]] | None = None,
    columns: Names = None,
    coefficients: Mapping[Any, float] | None = None,
    intercept: float | None = None,
    covariates: Names = None,
    patterns: Patterns | None = None,
    seed: int = 0,
) -> Mask:
    """A mask for `frame`, which is left as it is.

    - `mar`, `ws-mar`, `ss-mar` and their `mnar` forms: rows whose `group` is `level` (one, or a list) lose `related`
      cells at `rate`, and rows that lost one then lose `predictive` cells. Each set is a list of names; or is read
      from `edges`, (parent, child) pairs; or is a count (by default 3, and 2 others) to choose by mutual information.
    - `mcar`: every row loses cells at `rate` in `columns`; by default the related and predictive columns if any are
      given, and otherwise all but the group and the outcome.
    - `logistic`: a row stays complete with probability expit(`intercept` + `coefficients` . values), or else loses
      `columns`. Given `rate`, the share of rows that lose values, the intercept is solved for.
    - `mimic`: complete rows get the `patterns` of real holes, by default those of `frame` given its `covariates`.
      Without a `rate`, they lose values as often as the real rows did.
    """
    require_known("mechanism", [mechanism], MECHANISMS)
    special = (columns, coefficients, intercept, covariates, patterns)
    for (option, users), value in zip(_USED_BY.items(), special, strict=True):
        if value is not None and mechanism not in users:
            raise FairmissError(f"{mechanism!r} takes no {option}: that belongs to {listed(users)}.")
    _check_frame(frame, group, outcome)
    rate, intercept = checked(Rate | None, rate, "--rate"), checked(Real | None, intercept, "The intercept")
    seed = checked(Whole, seed, "--seed")

    if mechanism == "mimic":
        draw = _mimic(frame, rate, patterns or learn_patterns(frame, _names(covariates, frame)), seed)
    elif mechanism == "logistic":
        draw = _logistic(frame, rate, _names(columns, frame), coefficients or {}, intercept, seed)
    elif rate is None:
        raise FairmissError(f"{mechanism!r} needs a rate, such as 0.3.")
    elif mechanism == "mcar":
        lost = _names(columns, frame)
        if lost is None and any(given is not None for given in (related, predictive, edges)):
            sets = choose_columns(frame, group, level, outcome, related or [], predictive or [], edges)
            lost = list(dict.fromkeys([*sets[0], *sets[1]]))
        if lost is None:
            lost = [name for name in frame.columns if name not in (group, outcome)]
        draw = _mcar(frame, rate, lost, seed)
    else:
        if group is None or level is None:
            raise FairmissError(f"{mechanism!r} needs a group column, and the level whose rows lose values.")
        two_steps = "-" in mechanism
        sets = choose_columns(frame, group, level, outcome, related, predictive if two_steps else [], edges)
        if two_steps and not sets[1]:
            raise FairmissError(f"{mechanism!r} needs at least one predictive column. Name one, or use 'mar'.")
        second_rate = 1.0 if mechanism.startswith("ss-") else rate
        draw = _structured(
            frame, rate, second_rate, frame[group], as_list(level), sets[0], sets[1] if two_steps else [], seed
        )

    if not draw.cells:
        raise FairmissError(f"{mechanism!r} has no column to remove values from. Name at least one.")
    recipe = {"mechanism": mechanism, "rate": rate, "group": group, "outcome": outcome, **draw.recipe}
    return Mask(
        source=frame.copy(deep=False),
        columns=tuple(draw.cells),
        cells=np.array(list(draw.cells.values())).T,
        probabilities=draw.probabilities,
        recipe={key: value for key, value in recipe.items() if value is not None},
        seed=seed,
        withheld=(group,) if mechanism.endswith("mnar") else (),
    )


def choose_columns(
    frame: pd.DataFrame,
    group: Any,
    level: Any,
    outcome: Any,
    related: Names | int = None,
    predictive: Names | int = None,
    edges: Iterable[Sequence[Any]] | None = None,
) -> tuple[list[Any], list[Any]]:
    """The related and predictive columns by name, as `ampute` finds them. A study passes its training rows."""
    if edges is not None:
        if group is None or outcome is None:
            raise FairmissError("To read columns from a network's edges, name the group and the outcome.")
        neighbours, parents = columns_from_edges(edges, list(frame.columns), group, outcome)
        related, predictive = related or neighbours, predictive or parents
    roles = [name for name in (group, outcome) if name is not None]
    if not _is_named(related):
        if group is None or level is None or outcome is None:
            raise FairmissError(
                "Name the related columns; or the group, level and outcome, so that they can be chosen."
            )
        at_level = pd.Series(rows_at_levels(frame[group], as_list(level)))
        related = most_informative(
            frame.drop(columns=roles), at_level, _count(related, "The number of related columns", 3)
        )
    if not _is_named(predictive):
        if outcome is None:
            raise FairmissError("Name the predictive columns; or the outcome, so that they can be chosen.")
        others = frame.drop(columns=[*roles, *(_names(related, frame) or [])])
        predictive = most_informative(others, frame[outcome], _count(predictive, "The number of predictive columns", 2))
    sets = _names(related, frame) or [], _names(predictive, frame) or []
    if clash := [name for name in roles if name in sets[0] or name in sets[1]]:
        raise FairmissError(f"The group and the outcome cannot be related or predictive. Leave out {listed(clash)}.")
    return sets


def _check_frame(frame: pd.DataFrame, group: Any, outcome: Any) -> None:
    if not len(frame):
        raise FairmissError("The table has no rows to mask. Check the file, and any filter on its rows.")
    require_unique(frame.columns)
    require_known("column", [name for name in (group, outcome) if name is not None], frame.columns)
    if group is not None:
        require_within(frame[group].nunique(), MAX_GROUPS, f"levels of {str(group)!r}", "Choose a coarser group.")


def _names(names: Any, frame: pd.DataFrame) -> list[Any] | None:
    if names is None:
        return None
    names = as_list(names)
    require_known("column", names, frame.columns)
    return names


def _is_named(columns: Any) -> bool:
    """As opposed to a number of columns to choose, or None for the default number."""
    return isinstance(columns, Iterable)


def _count(count: Any, option: str, default: int) -> int:
    return default if count is None else checked(Count, count, option)


def _uniforms(shape: int | tuple[int, int], seed: int, *key: object) -> np.ndarray:
    return np.random.default_rng(derive_seed(seed, "mask", *key)).random(shape)


def _lose(
    frame: pd.DataFrame, names: list[Any], rows: np.ndarray, rate: float, seed: int, step: str
) -> tuple[dict[Any, np.ndarray], np.ndarray]:
    """Each observed cell of these rows and columns goes with probability `rate`."""
    at_risk = {name: rows & ~pd.isna(frame[name].array) for name in names}
    cells = {name: risk & (_uniforms(len(frame), seed, step, name) < rate) for name, risk in at_risk.items()}
    return cells, (1 - rate) ** sum(at_risk.values(), np.zeros(len(frame)))


def _mcar(frame: pd.DataFrame, rate: float, columns: list[Any], seed: int) -> _Draw:
    return _Draw(*_lose(frame, columns, np.ones(len(frame), dtype=bool), rate, seed, "mcar"), {"columns": columns})


def _structured(
    frame: pd.DataFrame,
    rate: float,
    second_rate: float,
    group: pd.Series,
    levels: list[Any],
    related: list[Any],
    predictive: list[Any],
    seed: int,
) -> _Draw:
    if not related:
        raise FairmissError(f"No column is related to {str(group.name)!r}. Name at least one.")
    cells, probabilities = _lose(frame, related, rows_at_levels(group, levels), rate, seed, "related")
    struck = np.any(list(cells.values()), axis=0)
    for name, lost in _lose(frame, predictive, struck, second_rate, seed, "predictive")[0].items():
        cells[name] = lost | cells.get(name, False)
    recipe = {"level": [str(level) for level in levels], "related": related, "predictive": predictive}
    return _Draw(cells, probabilities, recipe)


def _logistic(
    frame: pd.DataFrame,
    rate: float | None,
    columns: list[Any] | None,
    coefficients: Mapping[Any, float],
    intercept: float | None,
    seed: int,
) -> _Draw:
    if not columns:
        raise FairmissError("'logistic' needs the columns that an incomplete row loses.")
    if (rate is None) == (intercept is None):
        raise FairmissError("'logistic' needs either an intercept or a rate to solve it for, and not both.")
    form = linear_form(frame, coefficients)
    observed = {name: ~pd.isna(frame[name].array) for name in columns}
    at_risk = np.any(list(observed.values()), axis=0)
    if not at_risk.any():
        raise FairmissError(f"There is no value to remove in {listed(columns)}. Name other columns.")
    shift = intercept if rate is None else solve_intercept(form[at_risk], rate)
    stays = np.where(at_risk, expit(form + shift), 1.0)
    struck = _uniforms(len(frame), seed, "row") >= stays
    recipe = {"columns": columns, "coefficients": dict(coefficients), "intercept": intercept}
    return _Draw({name: struck & known for name, known in observed.items()}, stays, recipe)


def _mimic(frame: pd.DataFrame, rate: float | None, patterns: Patterns, seed: int) -> _Draw:
    names = _names([*patterns.columns, *patterns.covariates], frame)
    complete = frame[names].notna().to_numpy().all(axis=1)
    if not complete.any():
        raise FairmissError("'mimic' removes values from complete rows, and this table has none.")
    form, classes = patterns.predict(frame)
    # Complete rows are those least likely to have had holes, so the fitted chances alone would give too few.
    intercept = solve_intercept(form[complete], patterns.share_incomplete if rate is None else rate)
    stays = np.where(complete, expit(form + intercept), 1.0)
    uniforms = _uniforms((len(frame), 3), seed, "row")
    struck = uniforms[:, 0] >= stays
    cells = np.zeros((len(frame), len(patterns.columns)), dtype=bool)
    cells[struck] = patterns.choose(classes[struck], uniforms[struck, 1:])
    return _Draw(dict(zip(patterns.columns, cells.T, strict=True)), stays, {"covariates": list(patterns.covariates)})
