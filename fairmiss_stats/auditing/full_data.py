"""The `errors` table: when the holes come from a stored mask, each estimator against the data before masking."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.estimates import gaps
from fairmiss_stats.auditing.predictions import COMPLETE_DATA
from fairmiss_stats.auditing.roles import assign_roles
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block


def errors(target: Target, unmasked: pd.DataFrame) -> Iterator[Block]:
    """The same model is scored on the unmasked rows. Holes that the data had of its own are left to `aipw`."""
    if target.name != COMPLETE_DATA:
        return  # the deployed model meets the holes, so it has no counterpart before masking
    masked = target.table
    reference = masked.groups.names[masked.groups.reference]
    options = replace(masked.options, features=masked.features, reference=reference, propensity=None)
    table = assign_roles(unmasked, options, design=masked.design)
    full = Target(target.name, table, [each.on(table, np.arange(len(unmasked))) for each in target.splits])
    truth = target.gap.of(
        full.estimate("aipw").values[[table.groups.names.index(name) for name in masked.groups.names]]
    )
    note = "The unmasked data has holes of its own, so its gap is an aipw estimate." if full.adjusted else ""
    for block in gaps(target):
        covered = (block["conf_low"] <= truth) & (truth <= block["conf_high"])
        yield {**block, "full_data": truth, "error": block["estimate"] - truth, "covered": covered, "note": note}
