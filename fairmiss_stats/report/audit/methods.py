"""The assumptions, a methods paragraph and the notes, each for the options that this audit used."""

from collections.abc import Mapping

from fairmiss_stats.report.audit import follow_up
from fairmiss_stats.report.audit.censoring import (
    censoring_assumption,
    censoring_methods,
    event_by_horizon,
    is_only_censored,
)
from fairmiss_stats.report.audit.design import sampling, variances
from fairmiss_stats.report.audit.disagreement import scores_again
from fairmiss_stats.report.audit.findings import Findings
from fairmiss_stats.report.audit.selective import assumption
from fairmiss_stats.report.audit.vocabulary import positive_scores, selected_means, tolerance_words
from fairmiss_stats.report.document import Block, Bullets, Paragraph, Span, Text
from fairmiss_stats.report.words import counted, joined, percent

_MOST_NAMES = 40
_LEARNERS = {
    "xgboost": "gradient-boosted trees (XGBoost)",
    "forest": "a random forest",
    "svm": "a support vector machine",
    "logistic": "logistic regression",
}


def assumptions(found: Findings) -> Bullets:
    design, prediction = found.facts.design, found.facts.prediction
    whom = "The intervals speak for whatever these rows are a sample of, and for nobody else"
    if design.weights:
        whom = f"Weighted by {design.weights}, they represent the survey’s population"
    items = {"Sampling": f"{sampling(design)}. {whom}. People absent from the table are not corrected for."}
    if found.facts.follow_up:
        items |= follow_up.assumptions(found.facts.follow_up)
    elif found.corrected:
        items["Missing at random"] = (
            "Given the covariates, and what was seen of a row before it, whether a value is missing does not depend on "
            "the unseen values. No data can confirm this; the bounds show how much rests on it."
        )
        items["Overlap"] = "Every kind of row has some chance of being usable."
        needs = {
            "ipw": "ipw needs the chances of being usable to be right",
            "aipw": "aipw needs either those chances or its model of the unseen values to be right, and both to be "
            "close for its interval to hold",
            "mi": "mi needs its imputation model to be right",
        }
        text = "; ".join(needs[name] for name in found.estimators if name in needs)
        items["Models of the missing data"] = (
            text if "ipw" in found.estimators else text.replace("those chances", "its chances of being usable")
        ) + "."
    if found.adjusted and "complete_case" in found.estimators:
        items["Complete cases"] = "That estimate alone needs each group’s usable rows to be like its other rows."
    if not found.has_outcome:
        items["Measurement"] = (
            "Recorded decisions and groups are right. A ratio describes the decisions; it does not say what caused it, "
            "or whether it is unjust. Four-fifths is a rule of thumb."
        )
        return _bullets(items)
    items |= assumption(found) | censoring_assumption(found)
    items["The model is fixed"] = (
        "The intervals allow for the split into folds, but not for another training sample."
        if prediction.splits > 1
        else "The intervals are for the fitted models, and do not allow for another training sample."
        if prediction.source == "learner"
        else "It did not train on these rows. If it did, its errors are understated, perhaps unequally between groups."
    )
    items["Measurement"] = (
        "Recorded outcomes and groups are right. A gap describes the model; it does not say what caused it, or "
        "whether it is unjust."
    )
    return _bullets(items)


def _bullets(items: Mapping[str, str]) -> Bullets:
    return Bullets([[Span(f"{name}. "), text] for name, text in items.items()])


def methods_paragraph(found: Findings) -> Paragraph:
    parts = [
        _subject(found),
        _counts(found),
        _predictions(found),
        _estimation(found),
        censoring_methods(found),
        _inference(found),
        _scores(found),
        _bounds(found),
        _ratios(found),
    ]
    version = found.run.versions.get("fairmiss-stats", "")
    return Paragraph(
        " ".join([*filter(None, parts), f"We used fairmiss-stats {version} with seed {found.run.seed}."]), "quote"
    )


def _subject(found: Findings) -> str:
    facts = found.facts
    subject = f"predictions of {facts.outcome}" + ("" if found.regression else f" (positive class: {facts.positive})")
    subject = subject if found.has_outcome else "decisions"
    return (
        f"We assessed the fairness of {subject} across {len(facts.levels):,} groups defined by "
        f"{joined(facts.group)}, in {counted(facts.n_rows, 'record')}. Gaps in "
        f"{joined(found.label(metric) for metric in found.metrics)} are differences from the reference group, "
        f"{found.full_name(found.reference)}."
    )


def _counts(found: Findings) -> str:
    count = found.run.options.get("count")
    return "" if count is None else f"The data were a table of counts ({count}); each person counted is one record."


def _learner(name: str, regression: bool) -> str:
    return "a linear model" if regression and name == "logistic" else _LEARNERS.get(name, name)


def _predictions(found: Findings) -> str:
    prediction = found.facts.prediction
    name, threshold = prediction.name, prediction.threshold
    repeated = f", in {prediction.splits} splits that were pooled by Rubin’s rules" if prediction.splits > 1 else ""
    source = {
        "column": f"were taken from the variable {name}",
        "model": f"came from a model that was already fitted ({name})",
        "learner": f"came from {_learner(name, found.regression)} on "
        f"{counted(len(found.facts.features), 'feature')}, trained on complete cases and scored out of fold "
        f"({prediction.folds} folds{repeated})",
    }[prediction.source]
    text = f"{'Predictions' if found.has_outcome else 'Decisions'} {source}"
    if threshold is not None:
        return f"{text}; a score {positive_scores(found)} was positive."
    return f"{text}; {prediction.positive} was positive." if prediction.positive else f"{text}."


def _estimation(found: Findings) -> str:
    if found.facts.follow_up:
        return follow_up.methods(found.facts.follow_up)
    if not found.n_unusable:
        return "No record lacked a value that the analysis needed."
    share = percent(found.n_unusable / found.facts.n_rows)
    text = f"In all, {counted(found.n_unusable, 'record')} ({share}) could not be used as they stood."
    if not found.corrected:
        return f"{text} They were left out (complete-case analysis)."
    others = [name for name in found.estimators if name != found.headline]
    given = [
        "the group",
        *(["the observed features"] if found.own.filled or (found.headline == "mi" and scores_again(found)) else []),
    ]
    if covariates := joined(found.own.covariates, _MOST_NAMES):
        given.append(f"the covariates ({covariates})")
    text += (
        f" Assuming missingness at random given {joined(given)}, we estimated the gaps that complete data would show "
        f"by {_estimator(found, found.headline)}."
    )
    if found.headline == "aipw":
        text += f" {_models(found)}"
        if len(found.own.stages) > 1:
            text += f" Missingness was modelled in stages, each given those before: {'; '.join(found.own.stages)}."
        if found.own.filled:
            text += (
                f" Missing features ({joined(found.own.filled)}) were drawn given the rest of the row and scored by "
                "the model, and the imputer’s error was corrected on rows that were masked in the same way."
            )
    if holey := [name for name in found.own.covariates if found.rows("missingness", column=name)]:
        text += f" The covariates with holes ({joined(holey)}) entered as seen, with a missing indicator."
    if any(row.reason == "group unknown" for row in found.rows("ledger")):
        text += " Records of unknown group were kept, and shared among the groups by a model."
    if others:
        text += f" For comparison we report {joined(_estimator(found, name) for name in others)}."
    if found.other and found.as_deployed:
        text += " We also estimated the gaps that the model would show had no feature been missing."
    elif found.other:
        text += " We also estimated the gaps of the model as deployed, on records with missing features too"
        imputer = found.facts.prediction.imputer
        text += "." if imputer in (None, "none") else f", after {imputer} imputation fitted on the other folds."
    return text


def _models(found: Findings) -> str:
    if found.own.saturated:
        return (
            "Its propensity and imputation models were saturated: each was the share observed in its cell of the "
            "table. A cell with no observed value took the share in the next wider cell."
        )
    models = "propensity and imputation" if found.facts.propensity is None else "imputation"
    return (
        f"Its {models} models were cross-fitted in {found.own.folds} folds: penalised splines with screened "
        "interactions and shrunken effects of many-level covariates, plus boosted trees where these lowered "
        "held-out loss."
    )


def _estimator(found: Findings, name: str) -> str:
    chosen = found.facts.propensity
    if chosen == "known":
        propensity = "known propensities"
    elif is_only_censored(found):
        propensity = "weights for censoring"
    elif chosen in (None, "logistic"):
        propensity = "propensities from a main-effects logistic regression in each group"
    else:
        propensity = f"cross-fitted, calibrated propensities from {_learner(chosen, False)} in each group"
    engine = {"mice": "by chained equations", "r-mice": "by R’s mice", "given": "made beforehand"}[found.facts.engine]
    return {
        "complete_case": "complete-case analysis",
        "ipw": f"inverse probability weighting (Zhang and Long 2021; {propensity})",
        "aipw": "augmented inverse probability weighting" + f", with {propensity}" * (chosen is not None),
        "mi": f"multiple imputation ({found.facts.imputations} imputations {engine}"
        + ", each scored again by the model" * scores_again(found)
        + "; Rubin’s rules, with the degrees of freedom of Barnard and Rubin 1999)",
    }[name]


def _inference(found: Findings) -> str:
    text = variances(found.facts.design, found.corrected)
    if found.of_scores:
        return f"{text}."
    own = "t intervals corrected for skewness" if found.regression else "Wilson intervals on the effective sample size"
    text += (
        f". The {found.confidence} confidence intervals of gaps combine {own} by Newcombe’s method; those of the "
        "largest difference between groups were projected from Bonferroni-adjusted intervals."
    )
    if found.tolerance is not None:
        tolerance = tolerance_words(found).replace("points", "percentage points")
        text += f" A gap was judged within or outside a tolerance of {tolerance} only if its whole interval was."
        if len(found.facts.levels) > 2:
            text += " To be outside, it had to be so under the Bonferroni adjustment too."
    return text


def _scores(found: Findings) -> str:
    if (scores := found.scores) is None:
        return ""
    text = (
        "We compared the area under the ROC curve (AUC) within groups, with variances from placement values (DeLong, "
        "DeLong and Clarke-Pearson 1988)"
    )
    if found.of_scores:
        text += f"; {found.confidence} intervals of its gaps combine Wilson intervals by Newcombe’s method"
    if others := [scores.label(metric) for metric in scores.metrics if metric != "auc"]:
        text += f", and the {joined(others)}"
    if "net_benefit" in scores.metrics:
        text += f" at a threshold of {scores.score_facts.threshold:g} (Vickers and Elkin 2006)"
    text += "."
    if found.corrected:
        text += " The correction for missing values carried over to the pairs of an AUC (Alonzo and Pepe 2005)."
    if tolerances := [f"{size:g} for the {scores.label(metric)}" for metric, size in scores.tolerances.items()]:
        text += f" The tolerance for a gap was {joined(tolerances)}."
    if bins := scores.rows("calibration"):
        most = max(len(scores.rows("calibration", level=level)) for level in found.facts.levels)
        text += (
            f" Calibration curves used up to {counted(most, 'bin')} at each group’s quantiles, with pointwise Wilson "
            "intervals."
        )
        if found.adjusted and bins[0].estimator != found.headline:
            text += f" Curves were estimated by {_estimator(found, bins[0].estimator)}."
    return text


def _bounds(found: Findings) -> str:
    worst = found.n_unusable and any(row.informative for row in found.rows("bounds", method="worst_case"))
    parts = ["over all ways to fill the missing values"] * bool(worst)
    if found.has_sensitivity and (not found.of_scores or found.rows("sensitivity")):
        parts.append(
            "over departures from missingness at random by a factor Γ in the odds of a record being usable (Dorn and "
            "Guo 2023; Dorn, Guo and Kallus 2025)"
        )
    if found.rows("one_sided"):
        parts.append("under the stated one-sided assumption about the unseen outcomes (monotone selection)")
    return f"We bounded each gap {', and '.join(parts)}." if parts else ""


def _ratios(found: Findings) -> str:
    if not (rows := found.rows("impact")):
        return ""
    text = (
        "Intervals of ratios were found in the same way (Donner and Zou 2012). An impact ratio is a group’s selection "
        "rate over the highest; its interval was projected from those of all pairs, with a Bonferroni adjustment for "
        f"the upper limit, and compared with {found.facts.min_ratio:g}."
    )
    if any(row.n_unknown or row.n_undecided for row in rows):
        text += " We also give each ratio as counted, with its range over every assignment of the unknown values."
    return text


def notes(found: Findings) -> list[Block]:
    facts, threshold = found.facts, found.facts.prediction.threshold
    items: list[Text] = []
    if not found.has_outcome:
        items.append(f"Selected means {selected_means(found)}.")
    elif not found.regression:
        cut = "" if threshold is None else f" A score {positive_scores(found)} is a positive prediction."
        if threshold is None and facts.prediction.positive not in (None, facts.positive):
            cut = f" A prediction is positive where {selected_means(found)}."
        items.append(f"The positive class of {facts.outcome} is {facts.positive}{event_by_horizon(found)}.{cut}")
    if where := found.run.options.get("where"):
        items.append(["Only the rows for which this holds were audited: ", Span(where, "code")])
    items += _listing("Features", facts.features, facts.features_left_out)
    said = list(facts.notes)
    for target, own in facts.targets.items():
        items += _listing("Covariates" + " as deployed" * (target == "deployed"), own.covariates, own.left_out)
        said += own.notes
    said = list(dict.fromkeys(said))
    items += said[:_MOST_NAMES] + [f"The JSON report has {len(said) - _MOST_NAMES:,} more notes."] * (
        len(said) > _MOST_NAMES
    )
    if facts.credit:
        items.append([Span("Data: "), facts.credit])
    return [Bullets(items)] if items else []


def _listing(title: str, used: list[str], left_out: Mapping[str, str]) -> list[Text]:
    reasons = [
        f"{joined((name for name in left_out if left_out[name] == why), _MOST_NAMES)} ({why})"
        for why in sorted(set(left_out.values()))
    ]
    rest = f" Left out: {'; '.join(reasons)}." if reasons else ""
    return [[Span(f"{title}: "), f"{joined(used, _MOST_NAMES) or 'none'}.{rest}"]] if used or left_out else []
