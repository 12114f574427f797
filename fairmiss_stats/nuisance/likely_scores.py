"""A few likely scores for each row and confusion cell, given what is known on reaching a stage that comes before it.

The score's normal score is regressed on those covariates and the outcome. Within a predicted class it is taken as a
truncated normal, at evenly spaced quantiles. With right hazards, `aipw` is unbiased however poor this model is.
"""

import numpy as np

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.stages import Step

_MOST_DRAWS, _DRAWS_IN_ALL = 3, 600_000
_EDGE = 1e-9


def likely_scores(sample: Sample, step: Step, crossfit: CrossFit) -> np.ndarray:
    """Cells x draws x rows."""
    from scipy.special import ndtr, ndtri

    taught, n_rows = sample.usable, len(sample.usable)
    seen = np.sort(sample.scores[taught])
    ranks = sum(np.searchsorted(seen, sample.scores[taught], side=side) for side in ("left", "right")) / (2 * len(seen))
    normal = np.zeros(n_rows)
    normal[taught] = ndtri(ranks)

    outcome = Covariate("(outcome)", np.nan_to_num(sample.outcome).astype(np.int8), 2, switch=True)
    given = [each for each in step.given if each.role is not Role.OUTCOME]
    asked = [[outcome.held_at(level), *given] for level in (0, 1)]
    means = crossfit.predict("the score", normal, taught, [outcome, *given], asked, binary=False)
    residuals = (normal - np.where(outcome.values == 1, means[1], means[0]))[taught]
    spread = max(float(residuals.std()), _EDGE)

    n_draws = int(np.clip(_DRAWS_IN_ALL // n_rows, 1, _MOST_DRAWS))
    quantiles = ((np.arange(n_draws) + 0.5) / n_draws)[:, None]
    n_unflagged = int(np.count_nonzero(sample.prediction[taught] == 0))
    under = ndtr((ndtri(n_unflagged / len(seen)) - means) / spread)
    # Each class keeps to its own side of the threshold, also where rounding would take it across.
    sides = [(0, max(n_unflagged - 1, 0)), (min(n_unflagged, len(seen) - 1), len(seen) - 1)]
    scores = np.empty((4, n_draws, n_rows))
    for y, flagged in np.ndindex(2, 2):
        shares = under[y] + (1 - under[y]) * quantiles if flagged else under[y] * quantiles
        places = len(seen) * ndtr(means[y] + spread * ndtri(np.clip(shares, _EDGE, 1 - _EDGE)))
        scores[2 * y + flagged] = seen[np.clip(places.astype(np.intp), *sides[flagged])]
    return scores
