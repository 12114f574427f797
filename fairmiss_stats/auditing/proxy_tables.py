"""The rows that group probabilities add to an audit's tables, and the table `proxy_calibration`."""

from collections.abc import Iterator

import numpy as np

from fairmiss_stats.auditing import notes
from fairmiss_stats.auditing.proxy_target import ProxyTarget
from fairmiss_stats.auditing.tidy import Block, by_gap, by_rate, joined, layout
from fairmiss_stats.data.groups import UNKNOWN
from fairmiss_stats.inference.contrasts import (
    OUTSIDE,
    UNDETERMINED,
    WITHIN,
    Contrast,
    Difference,
    Ratio,
    largest_gap,
    largest_gap_limits,
    simultaneous_level,
)
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.inference.intervals import t_quantile
from fairmiss_stats.inference.proxy import LINEAR, WEIGHTED, ProbableGroups, expected_counts, proxy_limits
from fairmiss_stats.metrics import Role, Span

METHOD = "proxy"
EXPECTED_ROWS, EXPECTED_IN = "expected_rows", "expected_in_"
"""Names in `diagnostics`. The second is followed by a metric, and counts its denominator."""
ASSUMPTIONS = {
    WEIGHTED: (
        "Assumes that, among the rows that a rate counts, the probabilities are calibrated and the group says nothing "
        "more about the result than they do. Otherwise a gap is usually too near 0."
    ),
    LINEAR: (
        "Assumes that, among the rows that a rate counts, the probabilities are calibrated and say nothing about the "
        "result within a group. Otherwise a gap is often too large."
    ),
}
CALIBRATION = layout("level", n_rows="count", n_members="count") | layout(
    "",
    "mean_probability share intercept intercept_low intercept_high slope slope_low slope_high p_value",
    note="text",
)
_FROM_BOUNDS = "The verdict is not this estimate's: it is that of the proxy bounds, and holds only if they do."
_LEFT_OUT = "Rows that lack a probability, or a value that the metric needs, are left out as if at random."
_NO_RATE = "Outside 0 to 1, so its assumption fails or it is very noisy."
_TOO_ALIKE = "Undefined: the rows that count in it are not seen, or their probabilities do not tell groups apart."
_NO_FIT = "No intercept or slope: the probabilities do not vary, or separate the group from the rest."
_IMPACT = "No group is known, so nothing is counted. The limits are the proxy bounds, which assume calibration."


def rates(target: ProxyTarget) -> Iterator[Block]:
    for name, estimate in target.proxy_estimates.items():
        limits = proxy_limits(name, estimate, target.table.options.conf_level)
        strays = ((estimate.values < 0) | (estimate.values > 1)) & ~estimate.unvaried
        yield by_rate(target) | {
            "estimator": name,
            "estimate": estimate.values,
            "std_error": estimate.std_errors,
            "conf_low": limits.low,
            "conf_high": limits.high,
            "note": joined(_assumes(target, name), _lacks(target, name), np.where(strays, _NO_RATE, "")),
            "status": notes.status_codes(estimate.status),
        }


def gaps(target: ProxyTarget, kind: type[Contrast] = Difference) -> Iterator[Block]:
    pairs = kind.from_reference(target.table.groups)
    status = target.proxy_statuses(pairs)
    for name, estimate in target.proxy_estimates.items():
        low, high = _interval(target, name, pairs, target.table.options.conf_level)
        # A regression's fit can be negative, and then has no ratio.
        negative = np.logical_or(*pairs.sides((estimate.values < 0) & ~estimate.unvaried)) & (kind is Ratio)
        values = pairs.of(estimate.values)
        ends = {"std_error": pairs.std_errors(estimate), "conf_low": low, "conf_high": high}
        said = [*pairs.sides(_lacks(target, name)), np.where(negative, f"A rate is negative. {_NO_RATE}", "")]
        yield by_gap(target) | {
            "estimator": name,
            "estimate": np.where(negative | np.isinf(values), np.nan, values),
            **{column: np.where(negative, np.nan, each) for column, each in ends.items()},
            "verdict": target.proxy_verdicts(pairs),
            "note": joined(_assumes(target, name), *said, _on_verdict(status)),
            "status": notes.status_codes(status),
        }


def _interval(target: ProxyTarget, estimator: str, pairs: Contrast, conf_level: float) -> Span:
    estimate = target.proxy_estimates[estimator]
    limits = proxy_limits(estimator, estimate, conf_level)
    return pairs.interval(limits, limits, estimate.correlations)


def _assumes(target: ProxyTarget, estimator: str) -> np.ndarray:
    sample = target.sample
    placed = sample.grouped | target.probable.given.given
    whole = (placed & sample.seen(Role.OUTCOME) & sample.seen(Role.PREDICTION)).all()
    return np.array(ASSUMPTIONS[estimator] if whole else f"{ASSUMPTIONS[estimator]} {_LEFT_OUT}", dtype=object)


def _lacks(target: ProxyTarget, estimator: str) -> np.ndarray:
    estimate = target.proxy_estimates[estimator]
    return np.where(estimate.status == Status.UNDEFINED, _TOO_ALIKE, notes.status_notes(estimate))


def _on_verdict(status: np.ndarray) -> np.ndarray:
    return np.select([status == Status.PROXY_BOUNDS, status == Status.WITHHELD], [_FROM_BOUNDS, notes.WITHHELD], "")


def parity(target: ProxyTarget) -> Iterator[Block]:
    family, n_groups = target.table.family, len(target.table.groups)
    pairs = Difference.between_all(n_groups)
    verdicts, statuses = target.proxy_verdicts(pairs, simultaneous=True), target.proxy_statuses(pairs)
    for name, estimate in target.proxy_estimates.items():
        for criterion in family.criteria:
            metrics = family.positions(criterion)
            level = simultaneous_level(target.table.options.conf_level, n_groups, len(metrics))
            low, high = largest_gap_limits(*(end[:, metrics] for end in _interval(target, name, pairs, level)))
            found = verdicts[:, metrics]
            verdict = OUTSIDE if (found == OUTSIDE).any() else WITHIN if (found == WITHIN).all() else UNDETERMINED
            status = statuses[:, metrics].max() if verdict == UNDETERMINED else np.array(Status.PROXY_BOUNDS)
            yield {
                "target": target.name,
                "criterion": criterion,
                "estimator": name,
                "estimate": largest_gap(estimate.values[:, metrics]),
                "conf_low": low,
                "conf_high": high,
                "verdict": verdict,
                "note": joined(_assumes(target, name), _on_verdict(status)),
                "status": Status(int(status)).code,
            }


def bounds(target: ProxyTarget, kind: type[Contrast] = Difference) -> Iterator[Block]:
    pairs = kind.from_reference(target.table.groups)
    low, high = target.proxy_range(pairs)
    least, most = target.table.family.limits
    informative = (low > pairs.compare(least, most)) | (high < pairs.compare(most, least))
    assumes = "The probabilities are calibrated: of the rows with probability b, a share b is in the group."
    if target.mended:
        assumes = "Whether the group is known depends only on the probability, the outcome and the prediction."
    confidence = f"{100 * target.table.options.conf_level:g}%"
    yield by_gap(target) | {
        "method": METHOD,
        "low": low,
        "high": high,
        "informative": informative,
        "assumes": f"{assumes} The ends include sampling error, at a confidence of at least {confidence}.",
        "note": np.where(informative, "", "Says nothing: it allows every possible value."),
    }


def impact(target: ProxyTarget) -> Iterator[Block]:
    """A group's impact ratio is the least of its ratios to each group, itself included."""
    groups, at = target.table.groups, target.table.family.names.index("selection_rate")
    pairs = Ratio(*np.indices((len(groups), len(groups))).reshape(2, -1))

    def by_comparator(values: np.ndarray) -> np.ndarray:
        return values[:, at].reshape(len(groups), len(groups))

    itself, statuses = np.eye(len(groups), dtype=bool), by_comparator(target.proxy_statuses(pairs))
    low = np.where(itself, 1, by_comparator(target.proxy_range(pairs)[0])).min(axis=1)
    highs = np.where(itself, 1, by_comparator(target.proxy_range(pairs, simultaneous=True)[1]))
    high, status = np.where(statuses == Status.THIN, 1, highs).min(axis=1), statuses.diagonal()
    verdict = pairs.verdicts(low, high, target.tolerance(Ratio))
    withheld = np.where(status == Status.WITHHELD, notes.WITHHELD, "")
    yield {
        "target": target.name,
        "attribute": str(next(iter(target.table.options.group), "group")),
        "level": np.array(groups.names, dtype=object),
        "conf_low": low,
        "conf_high": high,
        "verdict": np.where(status == Status.PROXY_BOUNDS, verdict, UNDETERMINED),
        "n_unknown": np.count_nonzero(target.sample.counted),
        "note": joined(np.array(_IMPACT), _lacks(target, WEIGHTED)[:, at], withheld),
        "status": notes.status_codes(status),
    }


def diagnostics(target: ProxyTarget) -> Iterator[Block]:
    """Counts of people, without their weights."""
    sample, keys = target.sample, by_rate(target)
    yield keys | {"name": EXPECTED_ROWS, "value": (target.probable.shares @ sample.counted)[:, None]}
    expected = expected_counts(sample, target.probable, sample.counted)
    yield keys | {"name": EXPECTED_IN + keys["metric"], "value": expected}
    seen = {
        "n_without_probability": target.probable.given.given,
        "n_without_outcome": sample.seen(Role.OUTCOME),
        "n_without_prediction": sample.seen(Role.PREDICTION),
    }
    for name, rows in seen.items():
        yield {"target": target.name, "level": UNKNOWN, "name": name, "value": np.sum(sample.counted & ~rows)}


def calibration(groups: ProbableGroups, levels: tuple[str, ...], conf_level: float) -> Iterator[Block]:
    """Empty where no group is known."""
    if (known := groups.recalibration) is None:
        return
    for group, level in enumerate(levels):
        test = known.test(group)
        reach = t_quantile((1 + conf_level) / 2, np.array(known.df)) * test.std_errors
        block = {"level": level, "n_rows": len(known.rows), "n_members": np.sum(known.codes[known.rows] == group)}
        for name, value, half in zip(("intercept", "slope"), test.coefficients, reach, strict=True):
            block |= {name: value, f"{name}_low": value - half, f"{name}_high": value + half}
        yield block | {
            "mean_probability": test.mean_probability,
            "share": test.share,
            "p_value": test.p_value,
            "note": _NO_FIT if np.isnan(test.coefficients).any() else "",
        }
