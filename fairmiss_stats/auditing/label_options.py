"""The options that say what is positive, checked against the kind of outcome, if there is one."""

from typing import Any

from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.outcomes import Outcome


def positive_levels(options: AuditOptions) -> list[Any]:
    """Of the prediction. Without an outcome, --positive can mean nothing else."""
    return options.predicted_positive or (options.positive if options.outcome is None else [])


def check_label_options(options: AuditOptions, outcome: Outcome) -> None:
    is_score = options.threshold is not None or bool(options.lower_is_positive)
    if outcome.task == "selection":
        _check_without_outcome(options, is_score)
    if outcome.task == "regression" and (is_score or options.predicted_positive):
        flag = "a threshold" if is_score else "--predicted-positive"
        raise FairmissError(
            f"The outcome is numeric, so {flag} does not apply. To audit a classifier, name the positive class with "
            "--positive."
        )
    if options.predicted_positive and options.prediction is None and options.model is None:
        raise FairmissError("A learner predicts the outcome's positive class. Leave out --predicted-positive.")
    if options.predicted_positive and is_score:
        flag = "--lower-is-positive" if options.threshold is None else "--threshold"
        for_model = "" if options.model is None else " To cut a class's probability, name the class with positive=."
        raise FairmissError(f"--predicted-positive is for levels, and {flag} is for scores. Keep one.{for_model}")


def _check_without_outcome(options: AuditOptions, is_score: bool) -> None:
    for flag, value in (("--outcome-range", options.outcome_range), ("--unseen-rate", options.unseen_rate)):
        if value is not None:
            raise FairmissError(f"{flag} is about the outcome, and there is none. Name --outcome, or leave it out.")
    if options.positive and options.predicted_positive:
        raise FairmissError("Without --outcome, --positive means the same as --predicted-positive. Keep one.")
    if options.positive and is_score and options.model is None:
        raise FairmissError(
            "Without --outcome, --positive names a level of the prediction, and a score has none. Give either "
            "--positive or --threshold."
        )
