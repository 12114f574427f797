"""The mean of a row's terms in each group, given what is known when the row reaches a stage."""

from collections.abc import Sequence

import numpy as np

from fairmiss_stats.base.limits import MAX_ROWS_BY_GROUPS, require_within
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.membership import Membership
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.crossfit import CrossFit


def expected_terms(
    sample: Sample, given: Sequence[Covariate], known: frozenset[Role], crossfit: CrossFit, groups: Sequence[int | None]
) -> np.ndarray:
    """Groups x rows x terms: E[terms | given, group], as the usable rows have it. None is each row's own group."""
    given = [each for each in given if each.role is not Role.GROUP]
    group = group_covariate(sample)
    asked = [[*given, group if code is None else group.held_at(code)] for code in groups]

    def regress(name: str, response: np.ndarray, *, binary: bool, by_outcome: bool = False) -> np.ndarray:
        if not by_outcome:
            return crossfit.predict(name, response, sample.usable, [*given, group], asked, binary=binary)
        outcome = Covariate("(outcome)", np.nan_to_num(sample.outcome).astype(np.int8), 2, switch=True)
        both = [[outcome.held_at(y), *each] for y in (0, 1) for each in asked]
        fitted = crossfit.predict(name, response, sample.usable, [outcome, *given, group], both, binary=binary)
        return fitted.reshape(2, len(asked), -1)

    terms = sample.family.expected_terms(
        np.nan_to_num(sample.outcome), np.nan_to_num(sample.prediction), known, regress
    )
    return np.broadcast_to(terms, (len(groups), *terms.shape[-2:]))


def group_probabilities(
    sample: Sample, given: Sequence[Covariate], training: np.ndarray, crossfit: CrossFit
) -> Membership:
    """P(group | given), from a model of each group against the rest."""
    codes, n_groups = sample.groups.codes, len(sample.groups)
    remedy = "Merge groups with --query, or audit a sample of the rows."
    require_within(len(codes) * n_groups, MAX_ROWS_BY_GROUPS, "rows times groups, with some groups unknown,", remedy)
    modelled = [1] if n_groups == 2 else range(n_groups)
    shares = np.vstack([crossfit.predict("the group", codes == group, training, given) for group in modelled])
    return Membership.probable(np.vstack([1 - shares, shares]) if n_groups == 2 else shares / shares.sum(axis=0))


def group_covariate(sample: Sample) -> Covariate:
    codes = np.maximum(sample.groups.codes, 0).astype(np.int16)
    return Covariate("(group)", codes, len(sample.groups), switch=True, role=Role.GROUP)
