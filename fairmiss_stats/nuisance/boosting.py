"""Boosted trees on what a linear predictor leaves, kept only if they lower the loss on rows held out from them."""

from typing import Any

import numpy as np

from fairmiss_stats.nuisance.ridge import losses

_FEWEST_ROWS = 1000
_MOST_HELD_ROWS = 100_000
_TREES = {"eta": 0.2, "min_child_weight": 10, "lambda": 10, "max_bin": 64, "nthread": 1, "base_score": 0.5}
_ROWS_FOR_DEEP_TREES = 100_000
_STANDARD_ERRORS = 1.5


def boost(inputs: np.ndarray, response: np.ndarray, linear: np.ndarray, binary: bool, seed: int) -> Any:
    """An XGBoost booster, or None. The rows come in random order."""
    if len(inputs) < _FEWEST_ROWS or not inputs.shape[1]:
        return None

    import xgboost

    depth, most_rounds, patience = (4, 60, 3) if len(inputs) < _ROWS_FOR_DEEP_TREES else (6, 120, 4)
    inputs, n_held = np.ascontiguousarray(inputs), min(len(inputs) // 4, _MOST_HELD_ROWS)
    held, rest = slice(n_held), slice(n_held, None)
    training = xgboost.DMatrix(inputs[rest], response[rest], base_margin=linear[rest], nthread=1)
    objective = "binary:logistic" if binary else "reg:squarederror"
    booster = xgboost.Booster({**_TREES, "max_depth": depth, "objective": objective, "seed": seed}, [training])
    margin = linear[held]
    without = losses(margin, response[held], binary)
    best_round, best_gain = -1, np.zeros(n_held)
    for at in range(most_rounds):
        booster.update(training, at)
        margin = booster.inplace_predict(
            inputs[held], iteration_range=(at, at + 1), predict_type="margin", base_margin=margin
        )
        gain = without - losses(margin, response[held], binary)
        if gain.sum() > best_gain.sum():
            best_round, best_gain = at, gain
        elif at - best_round >= patience:
            break
    beats_noise = best_gain.mean() > _STANDARD_ERRORS * best_gain.std() / np.sqrt(n_held)
    return booster[: best_round + 1] if beats_noise else None
