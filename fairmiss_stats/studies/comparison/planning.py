"""From a design to its masks and cells. Settings that must give the same result get the same cell."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.interventions.pattern_thresholds import INNER_FOLDS
from fairmiss_stats.learners.models import in_users_coding, learner_key, learner_name
from fairmiss_stats.missingness.ampute import ampute
from fairmiss_stats.missingness.mask import Mask
from fairmiss_stats.missingness.mimic import learn_patterns
from fairmiss_stats.reading.source import content_hash
from fairmiss_stats.studies.comparison.design import ComparisonDesign
from fairmiss_stats.studies.comparison.preparation import Prepared
from fairmiss_stats.studies.runner import Cell

SETTINGS = ("dataset", "mechanism", "train_rate", "test_rate", "fold", "imputer", "intervention", "learner")


@dataclass(frozen=True, eq=False)
class Material:
    """All that a worker needs of one data set. Masks are named by their recipes."""

    data: Prepared
    folds: np.ndarray
    masks: dict[str, Mask]
    learners: dict[str, Any]


def withholds_group(mechanism: str) -> bool:
    return mechanism.endswith("mnar")


def plan_dataset(
    design: ComparisonDesign, data: Prepared, holey: pd.DataFrame, folds: np.ndarray
) -> tuple[Material, dict[tuple[Any, ...], Cell]]:
    """The data set's material, and the cell for each combination of `SETTINGS`."""
    entry = data.entry
    masks: dict[str, Mask] = {}
    recipe_of = _recipes(data, holey, folds, masks, derive_seed(design.seed, "masks"))
    learner_keys = {learner_name(one): learner_key(one) for one in design.learners}
    common = {
        "data": [data.data_hash, entry.features, *data.fold_roles],
        "folds": design.folds,
        "seed": design.seed,
    }
    cells = {}
    for setting in product(
        design.mechanisms,
        design.train_rates,
        design.test_rates,
        range(design.folds),
        design.imputers,
        design.interventions,
        learner_keys,
    ):
        mechanism, train_rate, test_rate, fold, imputer, intervention, learner = setting
        train, column_sets = recipe_of(mechanism, fold, train_rate)
        test = recipe_of(mechanism, fold, test_rate)[0]
        withheld = withholds_group(mechanism)
        if intervention == "reweight" and train is None:
            intervention = "none"
        if intervention == "pattern-thresholds":
            imputer = "none"
        spec = common | {"fold": fold, "train": train, "test": test, "withheld": withheld, "imputer": imputer}
        spec |= {"intervention": intervention, "learner": learner_keys[learner]}
        if intervention in ("mra", "pattern-thresholds"):
            spec["expected"] = [entry.expected] if entry.expected else column_sets
        if intervention in ("mra", "reweight") and not withheld:
            spec["level"] = entry.level
        cells[entry.name, *setting] = Cell(spec, (fold, train, withheld, imputer), entry.name)
    learners = {learner_keys[learner_name(one)]: in_users_coding(one, data.coding) for one in design.learners}
    return Material(data, folds, masks, learners), cells


def _recipes(
    data: Prepared, holey: pd.DataFrame, folds: np.ndarray, masks: dict[str, Mask], seed: int
) -> Callable[[str, int, float], tuple[str | None, list[list[str]]]]:
    """A function that gives a mask's name (None at rate 0) and the sets of columns at risk, and fills `masks`.

    Rows are masked independently, so one mask of all rows serves as the training and the test mask of every fold.
    """
    entry = data.entry
    column_sets = cache(lambda fold: data.column_sets(folds != fold))
    real_holes = cache(lambda: (learn_patterns(holey.dropna(subset=[entry.outcome, entry.group])), content_hash(holey)))

    @cache
    def recipe_of(mechanism: str, fold: int, rate: float) -> tuple[str | None, list[list[str]]]:
        recipe: dict[str, Any] = {"mechanism": mechanism.replace("mnar", "mar"), "rate": rate, "group": entry.group}
        unnamed: dict[str, Any] = {}
        if mechanism == "mimic":
            unnamed["patterns"], origin = real_holes()
            sets = [list(unnamed["patterns"].columns)]
        else:
            origin, (related, predictive) = None, column_sets(fold)
            sets = [related] if recipe["mechanism"] == "mar" else [names for names in (related, predictive) if names]
            if mechanism in ("mcar", "logistic"):
                recipe["columns"] = list(dict.fromkeys(related + predictive))
            else:
                recipe |= {"level": entry.level, "related": related, "predictive": predictive if len(sets) > 1 else []}
            if mechanism == "logistic":
                if not entry.coefficients:
                    raise FairmissError("'logistic' needs `coefficients`, such as { age = 0.05, \"sex=F\" = -1 }.")
                recipe["coefficients"] = entry.coefficients
        if rate == 0:
            return None, sets
        name = json.dumps([recipe, origin], sort_keys=True)
        if name not in masks:
            masks[name] = ampute(data.frame, **recipe, **unnamed, seed=seed)
        return name, sets

    return recipe_of


def count_fits(cells: Iterable[Cell]) -> Mapping[str, int]:
    """How many times these cells will fit an imputer and a learner, inner folds included."""
    costs = {"none": 1, "reweight": 1, "mra": 1, "eo-postprocess": INNER_FOLDS, "pattern-thresholds": 1 + INNER_FOLDS}
    imputers, models = set(), {}
    for cell in cells:
        spec, batch = cell.spec, (cell.payload, cell.batch)
        if spec["intervention"] == "eo-postprocess":
            if spec["withheld"]:
                continue
            models[batch, spec["learner"], "none", "None"] = 1
        models[batch, spec["learner"], spec["intervention"], str(spec.get("expected"))] = costs[spec["intervention"]]
        if spec["imputer"] != "none":
            imputers.add(batch)
    return {"imputer": len(imputers), "learner": sum(models.values())}
