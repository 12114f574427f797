"""The options that describe a survey design: their checks, and the columns that they name."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.names import resolve_column
from fairmiss_stats.data.survey.replicate_columns import replicate_columns

if TYPE_CHECKING:
    from fairmiss_stats.auditing.options import AuditOptions

REPLICATE_ROLE = "replicate weight"
_OF_REPLICATES = ("replicate_type", "fay_rho", "replicate_scale", "replicate_mse", "replicate_df")
_OF_STAGES = ("fpc", "subcluster", "lonely_psu")


def with_design_checked(options: AuditOptions) -> AuditOptions:
    options = replace(options, subcluster=options.subcluster or None, fpc=options.fpc or None)
    if options.replicate_weights is not None:
        _refuse_any(options, _OF_STAGES, "has no effect on replicate weights, which hold the whole design.")
        return _with_replication_checked(options)
    _refuse_any(options, _OF_REPLICATES, "needs --replicate-weights.")
    n_stages, n_named = len(options.fpc or ()), 1 + len(options.subcluster or ())
    if options.subcluster and (options.cluster is None or not options.fpc):
        raise FairmissError("Later stages count only with --cluster and --fpc. Give both, or leave out --subcluster.")
    if n_stages > n_named + (options.cluster is not None):
        raise FairmissError(
            f"--fpc has {n_stages} columns, one for each stage. Name the units of all stages but the last, with "
            "--cluster and --subcluster."
        )
    if options.group_probabilities and _has_fpc(options):
        raise FairmissError(
            "A finite-population correction would shrink the doubt about each row's group, which no sample size "
            "removes. With --group-probability, leave out --fpc."
        )
    if options.r_design is not None and options.count is not None:
        raise FairmissError("Each row of this survey design is one sampled person. Leave out --count.")
    return options


def _refuse_any(options: AuditOptions, names: Iterable[str], why: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise FairmissError(f"--{name.replace('_', '-')} {why} Leave it out.")


def _with_replication_checked(options: AuditOptions) -> AuditOptions:
    if not options.replicate_weights:
        raise FairmissError("--replicate-weights names no column. Name them, or leave it out.")
    name, rho, scales = options.replicate_type, options.fay_rho, options.replicate_scale
    if name == "other" and scales is None:
        raise FairmissError("The replicate type 'other' has no scale of its own. Give --replicate-scale.")
    if rho is not None:
        if name not in (None, "Fay") or scales is not None:
            raise FairmissError("--fay-rho gives the scale of the type Fay. With another type or scale, leave it out.")
        name = "Fay"
    if scales is not None and not any(scales):
        raise FairmissError("--replicate-scale is a number above 0, such as 0.05, or one for each replicate.")
    return replace(options, replicate_type=name)


def _has_fpc(options: AuditOptions) -> bool:
    stages = (options.r_design or {}).get("stages", ())
    return bool(options.fpc) or any(stage["fraction"].any() for stage in stages)


def check_rehearsable(options: AuditOptions) -> None:
    if _has_fpc(options) or options.replicate_weights or {"replicates", "calibration"} & set(options.r_design or ()):
        raise FairmissError(
            "A rehearsal draws sampling units with replacement, so it cannot test a design with replicate weights, a "
            "finite-population correction or a calibration. Leave out --rehearse."
        )


def with_design_names_resolved(options: AuditOptions, names: Iterable[Any]) -> AuditOptions:
    """The features and covariates of the `options` are resolved already."""
    fpc, subcluster = (
        each and [resolve_column(name, names) for name in each] for each in (options.fpc, options.subcluster)
    )
    columns = options.replicate_weights and replicate_columns(options.replicate_weights, names, options.weights)
    used = [*(options.features or ()), *(options.covariates or ()), options.by]
    if misused := [name for name in columns or () if name in used]:
        raise FairmissError(f"{listed(misused)} is a replicate weight, so it can have no other use. Leave it out.")
    return replace(options, fpc=fpc, subcluster=subcluster, replicate_weights=columns)


def design_roles(options: AuditOptions) -> dict[Any, str]:
    """Beyond the weights, strata and clusters."""
    of_variance = options.fpc or (options.r_design or {}).get("columns", ())
    roles = dict.fromkeys(of_variance, "fpc") | dict.fromkeys(options.subcluster or (), "cluster")
    return roles | dict.fromkeys(options.replicate_weights or (), REPLICATE_ROLE)


def whole_sample_columns(options: AuditOptions, names: Sequence[Any]) -> list[Any]:
    """Those of the table's `names` that a subpopulation's variance needs from the rows outside it too."""
    if options.r_design is not None:
        return []
    wanted = [options.strata, options.cluster, *(options.subcluster or ()), *(options.fpc or ())]
    if options.replicate_weights:
        wanted = [options.weights, *replicate_columns(options.replicate_weights, names, options.weights)]
    columns = [name for name in dict.fromkeys(wanted) if name is not None]
    return [*columns, options.count] if columns and options.count is not None else columns
