"""The options that describe a survey design: their checks, and the columns that they name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fairmiss_stats.base.errors import FairmissError

if TYPE_CHECKING:
    from fairmiss_stats.auditing.options import AuditOptions

_OF_REPLICATES = ("replicate_type", "fay_rho", "replicate_scale", "replicate_mse", "replicate_df")


def with_design_checked(options: AuditOptions) -> AuditOptions:
    for name in ("replicate_weights", *_OF_REPLICATES, "fpc", "subcluster", "lonely_psu", "r_design"):
        if getattr(options, name) is not None:
            raise FairmissError(f"--{name.replace('_', '-')} is not supported. Leave it out.")
    return options


def check_rehearsable(options: AuditOptions) -> None:
    """A rehearsal draws sampling units with replacement."""


def whole_sample_columns(options: AuditOptions, names: Sequence[Any]) -> list[Any]:
    """Those of the table's `names` that a subpopulation's variance needs from the rows outside it too."""
    units = [name for name in dict.fromkeys((options.strata, options.cluster)) if name is not None]
    return [*units, options.count] if units and options.count is not None else units
