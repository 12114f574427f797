"""The survey design, as the assumptions and the methods paragraph name it."""

from fairmiss_stats.auditing.facts import DesignFacts
from fairmiss_stats.data.survey.replicate_types import TYPES
from fairmiss_stats.report.words import joined

_COLUMNS = {"weights": "survey weights", "strata": "strata", "cluster": "clusters"}
_LONELY = {"adjust": "was centred at the overall mean", "average": "was given the mean variance of the others"}


def sampling(design: DesignFacts) -> str:
    if design.n_replicates:
        return f"The {design.n_replicates:,} replicate weights describe how the rows were sampled"
    units = f"Clusters ({design.cluster})" if design.cluster else "Rows"
    how = "from a finite population without replacement" if design.fpc_stages else "independently"
    return f"{units} are sampled {how}" + (f" within strata ({design.strata})" if design.strata else "")


def design_words(design: DesignFacts) -> str:
    """All that the variance allows for; empty for independent rows."""
    named = [f"{role} ({getattr(design, key)})" for key, role in _COLUMNS.items() if getattr(design, key)]
    if design.n_replicates:
        method = TYPES.get(design.replicate_type or "other", TYPES["other"])
        named = [*named[: bool(design.weights)], f"{design.n_replicates:,} replicate weights (from {method})"]
    if design.fpc_stages:
        stages = f" at {design.fpc_stages} stages" if design.fpc_stages > 1 else ""
        named.append(f"finite-population correction{stages}")
    if design.calibrated:
        named.append("calibration to known totals")
    return joined(named)


def variances(design: DesignFacts, corrected: bool) -> str:
    """`corrected` is whether an estimator made up for missing values."""
    source = "replication" if design.n_replicates else "influence functions"
    text = f"Variances came from {source}"
    if used := design_words(design):
        text += f", allowing for the {used}, on {design.degrees_of_freedom:,} design degrees of freedom"
    if design.n_replicates and corrected:
        text += "; the models of the missing values entered through influence functions, and were not fitted again"
    if design.fpc_stages and corrected:
        text += "; the correction was not applied to the variance from missing values"
    if design.lonely_psu:
        text += f". A stratum with a single sampling unit {_LONELY.get(design.lonely_psu, 'added no variance')}"
    return text
