"""The mean of a row's terms in each group, given what is known when the row reaches a stage."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fairmiss_stats.base.limits import MAX_ROWS_BY_GROUPS, require_within
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.membership import Membership
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.saturated import Saturated
from fairmiss_stats.nuisance.stages import Step

_FEWEST_TRAINING_ROWS, _ROWS_PER_UNKNOWN = 20_000, 10


def expected_terms(
    sample: Sample,
    steps: Sequence[Step],
    models: CrossFit | Saturated,
    groups: Sequence[int | None],
    needs: frozenset[Role],
    uncensored: np.ndarray | None = None,
) -> np.ndarray:
    """Groups x rows x terms: E[terms | group, what is given at the first of the remaining `steps`].

    A group of None is each row's own. Where the last step is censoring, `uncensored` has the doubly robust outcome of
    each row that reached it. That is what the earlier steps must predict: the outcomes that are seen lean to events.
    """
    given, group = [each for each in steps[0].given if each.role is not Role.GROUP], group_covariate(sample)
    asked = [[*given, group if code is None else group.held_at(code)] for code in groups]
    values = {Role.OUTCOME: sample.outcome, Role.PREDICTION: sample.prediction}
    unknown = [role for role in values if role in needs - steps[0].known]
    # A role teaches its model in the rows that pass the step which shows it.
    shown_at = {role: max(at for at, step in enumerate(steps) if role not in step.known) for role in unknown}
    for role, at in shown_at.items():
        values[role] = np.where(steps[at].passed & sample.grouped, values[role], np.nan)
    if uncensored is not None:
        values[Role.OUTCOME] = uncensored

    def regress(name: str, response: np.ndarray, *, binary: bool, by: np.ndarray | None = None) -> np.ndarray:
        binary = binary and response is not uncensored
        predict = partial(models.predict, name, response, binary=binary, undersmooth=True)
        if by is None:
            return predict(~np.isnan(response), [*given, group], asked)
        first = Covariate("(first)", np.nan_to_num(by).astype(np.int8), 2, switch=True)
        both = [[first.held_at(level), *each] for level in (0, 1) for each in asked]
        return predict(~np.isnan(response + by), [first, *given, group], both).reshape(2, len(asked), -1)

    terms = sample.family.expected_terms(
        values[Role.OUTCOME], values[Role.PREDICTION], sorted(unknown, key=shown_at.__getitem__), regress
    )
    return np.broadcast_to(terms, (len(groups), *terms.shape[-2:]))


def group_probabilities(
    sample: Sample, given: Sequence[Covariate], training: np.ndarray, crossfit: CrossFit
) -> Membership:
    """P(group | given), from a model of each group against the rest."""
    codes, n_groups = sample.groups.codes, len(sample.groups)
    remedy = "Merge groups with --query, or audit a sample of the rows."
    require_within(len(codes) * n_groups, MAX_ROWS_BY_GROUPS, "rows times groups, with some groups unknown,", remedy)
    # Its errors count only in the rows of unknown group, so it need not learn from many times as many.
    enough = max(_FEWEST_TRAINING_ROWS, _ROWS_PER_UNKNOWN * np.count_nonzero(codes < 0))
    training = training & (np.random.default_rng(crossfit.seed).random(len(codes)) * training.sum() < enough)
    modelled = [1] if n_groups == 2 else range(n_groups)
    shares = np.vstack([crossfit.predict("the group", codes == group, training, given) for group in modelled])
    return Membership.probable(np.vstack([1 - shares, shares]) if n_groups == 2 else shares / shares.sum(axis=0))


def group_covariate(sample: Sample) -> Covariate:
    codes = np.maximum(sample.groups.codes, 0).astype(np.int16)
    return Covariate("(group)", codes, len(sample.groups), switch=True, role=Role.GROUP)
