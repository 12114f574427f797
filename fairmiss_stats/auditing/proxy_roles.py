"""Which options go with `--group-probability`."""

from dataclasses import replace

import pandas as pd

from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.design import Design
from fairmiss_stats.data.group_probabilities import GroupProbabilities, read_probable_groups
from fairmiss_stats.data.groups import Groups
from fairmiss_stats.metrics import Family


def probable_groups(
    frame: pd.DataFrame, options: AuditOptions, family: Family, design: Design
) -> tuple[Groups, GroupProbabilities]:
    if len(options.group) > 1:
        raise FairmissError("--group-probability is for the levels of one attribute. Name at most one --group column.")
    if not family.n_classes:
        raise FairmissError(
            "--group-probability needs an outcome with classes, or none. Make this one a class with --query, or leave "
            "out --outcome."
        )
    if "mi" in options.estimators:
        raise FairmissError("Multiple imputation does not use --group-probability. Leave out mi, and any completions.")
    groups, probabilities = read_probable_groups(
        frame, options.group_probabilities, options.group, options.reference, options.cuts, design.weights
    )
    if (groups.codes >= 0).any():
        return groups, probabilities
    if options.unseen_rate is not None:
        raise FairmissError("--unseen-rate compares rows within a known group, and no group is known. Leave it out.")
    given = {
        "--estimator": options.estimators != AuditOptions.of().estimators,
        "--covariates": options.covariates is not None,
        "--propensity": options.propensity is not None,
    }
    notes = [f"No row's group is known, so {flag} did nothing." for flag, named in given.items() if named]
    return groups, replace(probabilities, notes=(*probabilities.notes, *notes))
