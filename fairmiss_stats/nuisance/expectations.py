"""The mean of a row's terms in each group, given what is known when the row reaches a stage."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.membership import Membership
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.saturated import Saturated
from fairmiss_stats.nuisance.stages import Step


def expected_terms(
    sample: Sample,
    steps: Sequence[Step],
    models: CrossFit | Saturated,
    members: Membership | None,
    needs: frozenset[Role],
    uncensored: np.ndarray | None = None,
) -> np.ndarray:
    """Entries x terms: E[terms | group, what is given at the first of the remaining `steps`].

    Without `members`, the entries are the rows in their own groups. Where the last step is censoring, `uncensored` has
    the doubly robust outcome of each row that reached it. That is what the earlier steps must predict: the outcomes
    that are seen lean to events.
    """
    given = [*(each for each in steps[0].given if each.role is not Role.GROUP), group_covariate(sample)]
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
        predict = partial(models.predict, name, response, members=members, binary=binary, undersmooth=True)
        if by is None:
            return predict(~np.isnan(response), given)[0]
        first = Covariate("(first)", np.nan_to_num(by).astype(np.int8), 2, switch=True)
        return predict(~np.isnan(response + by), [first, *given], [[first.held_at(level), *given] for level in (0, 1)])

    in_order, rows = sorted(unknown, key=shown_at.__getitem__), slice(None) if members is None else members.rows
    return sample.family.expected_terms(values[Role.OUTCOME], values[Role.PREDICTION], in_order, regress, rows)


def group_covariate(sample: Sample) -> Covariate:
    codes = np.maximum(sample.groups.codes, 0).astype(np.int16)
    return Covariate("(group)", codes, len(sample.groups), switch=True, role=Role.GROUP)
