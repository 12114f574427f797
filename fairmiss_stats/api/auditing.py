"""`fm.audit`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import pandas as pd

from fairmiss_stats.api.gate import Gate
from fairmiss_stats.api.live_audit import Audit
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.auditing.design_options import whole_sample_columns
from fairmiss_stats.auditing.options import AuditOptions, replicates_of
from fairmiss_stats.auditing.roles import needed_columns
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.names import as_list
from fairmiss_stats.reading import adult
from fairmiss_stats.reading.packed import Packed
from fairmiss_stats.reading.presets import Preset, fill_roles
from fairmiss_stats.reading.source import Source
from fairmiss_stats.store.connection import StorePath, store_path


def audit(
    data: Any,
    outcome: Any = None,
    group: Any = None,
    prediction: Any = None,
    *,
    group_probabilities: Mapping[Any, Any] | None = None,
    predicted_positive: Any = None,
    threshold: float | Literal["median"] | None = None,
    lower_is_positive: bool | None = None,
    baseline: Any = None,
    by: Any = None,
    time: Any = None,
    horizon: float | None = None,
    model: Any = None,
    learner: Any = None,
    imputer: str | None = None,
    features: Sequence[Any] | None = None,
    covariates: Sequence[Any] | None = None,
    positive: Any = None,
    reference: Any = None,
    keep_levels: Sequence[Any] | None = None,
    cuts: Mapping[Any, Sequence[float]] | None = None,
    estimators: Sequence[str] | None = None,
    propensity: Any = None,
    imputations: int = 20,
    engine: str = "mice",
    completions: Sequence[Any] | None = None,
    follow_up: Any = None,
    id: Any = None,
    cost: Any = None,
    count: Any = None,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    subcluster: Any = None,
    fpc: Any = None,
    lonely_psu: Literal["fail", "remove", "certainty", "adjust", "average"] | None = None,
    replicate_weights: str | Sequence[Any] | None = None,
    replicate_type: str | None = None,
    fay_rho: float | None = None,
    replicate_scale: float | Sequence[float] | None = None,
    replicate_mse: bool | None = None,
    replicate_df: int | None = None,
    r_design: Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    tolerances: Mapping[str, float] | None = None,
    min_ratio: float = 0.8,
    unseen_rate: Literal["lower", "higher"] | None = None,
    conf_level: float = 0.95,
    outcome_range: Sequence[float] | None = None,
    pseudo_dimension: int | None = None,
    total_variation: float = 0.0,
    min_cell: int = 5,
    rehearse: bool | int = False,
    seed: int = 0,
    label: str | None = None,
    fail_on: Literal["outside", "undetermined"] | None = None,
    criterion: str | Sequence[str] | None = None,
    where: str | None = None,
    query: str | None = None,
    na: Any = (),
    encoding: str | None = None,
    skip: int | str | None = None,
    names: Sequence[str] | None = None,
    db: StorePath = None,
) -> Audit:
    """How unfair is a model in the whole population, and could the missing data overturn that?

    No row is dropped. The default estimator takes values to be missing at random, and the bounds say how far a
    departure from that could move each gap. No file is written until you ask the result for one.

    Parameters
    ----------
    data : DataFrame, str or Path
        A pandas, Arrow or Polars frame, a file, a data set or mask in the store `db`, or "adult".
    outcome : column, optional
        What really happened: two classes, or numbers. Without it, the decisions alone are audited.
    group : column or list of columns
        The sensitive attribute. Several give their intersections.
    prediction : column, optional
        The decisions, classes, scores or values to audit. Otherwise they come from `model` or `learner`.
    group_probabilities : mapping of level to column, optional
        Each row's probability of being in that group. What is left of 1 is the level "(other)".
    predicted_positive : level or list of levels, optional
        The positive levels of a prediction such as Low, Medium and High.
    threshold : float or "median", optional
        A score at or above the number, or above the median, is positive. For probabilities the default is 0.5.
    lower_is_positive : bool, optional
        Whether scores under the threshold are the positive ones. By default they are not, and that is checked.
    baseline : column, optional
        An earlier model's predictions, in the same form, for the paired change in each gap.
    by : column, optional
        Also give the gaps within each of its values, and test whether they differ.
    time : column, optional
        The time to the event or to censoring. The outcome is then 0 where censored.
    horizon : float, optional
        With `time`: the time by which the event is predicted.
    model : fitted estimator, optional
        Anything with `predict`. Its features are read from it where it records them.
    learner : {"xgboost", "forest", "logistic", "svm"} or estimator, optional
        A model to train and to score out of fold. With no `prediction` or `model`, it is "xgboost".
    imputer : str, optional
        What fills the features of the model as deployed: "mean-mode" for a learner, and "none" for a model.
    features : list of columns, optional
        The model's inputs. A learner takes by default all columns without a role.
    covariates : list of columns, optional
        What missingness may depend on, by default all other columns. Gaps are not adjusted for them.
    positive : level or list of levels, optional
        The positive class of the outcome, by default 1, true or yes.
    reference : level, optional
        The group that others are compared with, by default the largest.
    keep_levels : list of levels, optional
        Levels such as "Unknown" to audit as groups. Otherwise they count as missing.
    cuts : mapping of column to numbers, optional
        Cuts a numeric group into bands, which include their lower ends.
    estimators : list of {"complete_case", "ipw", "aipw", "mi"}, optional
        By default the first three.
    propensity : str, classifier or array, optional
        The model of being complete ("logistic", "forest", "svm" or "xgboost"), or a column of known probabilities.
    imputations : int, default 20
        For "mi": the number of completed tables.
    engine : {"mice", "r-mice"}, default "mice"
        For "mi": what completes them.
    completions : list of DataFrame, optional
        For "mi": your own completed tables, each with the data's rows in order.
    follow_up : DataFrame, str or Path, optional
        The plan from `Audit.follow_up` by which incomplete rows were chased.
    id, cost : column, optional
        What names a row in such a plan, and what it costs to chase.
    count : column, optional
        The number of people that each row stands for.
    weights, strata, cluster : column, optional
        The survey weights, strata and primary sampling units.
    subcluster : column or list of columns, optional
        With `fpc`: the units of later stages.
    fpc : column or list of columns, optional
        Population sizes or sampling fractions, one column for each stage.
    lonely_psu : {"fail", "remove", "certainty", "adjust", "average"}, optional
        The rule for a stratum with one unit, as in R's survey. By default it is an error.
    replicate_weights : list of columns or str, optional
        Their columns, or one regular expression for their names.
    replicate_type, fay_rho, replicate_scale, replicate_mse, replicate_df : optional
        As `type`, `rho`, `scale` times `rscales`, `mse` and `degf` of R's `svrepdesign`. By default the type is told
        from the weights, and asked for where it cannot be.
    r_design : mapping, optional
        For the R package, which passes in it what columns cannot say of a survey design.
    tolerance : float, optional
        The largest gap that counts as fair. For rates the default is 0.05, and a numeric outcome has none.
    tolerances : mapping of metric to float, optional
        The same for the metrics of a score, each on its own scale.
    min_ratio : float, default 0.8
        The least ratio that counts as fair.
    unseen_rate : {"lower", "higher"}, optional
        For narrower bounds: the positive outcome is no more, or no less, common where it is unseen.
    conf_level : float, default 0.95
        Of the intervals and error bounds.
    outcome_range : pair of float, optional
        The least and greatest possible values of a numeric outcome, for its bounds.
    pseudo_dimension : int, optional
        Of the model's class, for the uniform bound.
    total_variation : float, default 0
        Assumed in the uniform bound.
    min_cell : int, default 5
        Reports hide the figures of fewer people.
    rehearse : bool or int, default False
        Test the estimators on holes like the real ones, 100 times or this many.
    seed : int, default 0
        One seed gives one result.
    label : str, optional
        A name for the run, in its report and in the store.
    fail_on : {"outside", "undetermined"}, optional
        Raise `GateError` if a criterion has this verdict or a worse one.
    criterion : str or list of str, optional
        With `fail_on`: judge only these.
    where, query, na, encoding, skip, names, db : optional
        How to read `data`, as in `read`.

    Returns
    -------
    Audit
        Print it for the answer. Its tables, such as `gaps`, are DataFrames. `to_docx` and `to_html` write its report.

    Raises
    ------
    FairmissError
        If the data or the options cannot be used.

    References
    ----------
    Zhang and Long (2021). Assessing fairness in the presence of missing data. NeurIPS 34.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult").head(3000)
    >>> people["flagged"] = people["education_num"] >= 13
    >>> audit = fm.audit(people, outcome="income", positive=">50K", group="sex", prediction="flagged")
    >>> audit.gaps.query("metric == 'accuracy' and estimator == 'aipw'")[["level", "reference"]].to_numpy().tolist()
    [['Female', 'Male']]
    """
    given = {name: value for name, value in locals().items() if name in AuditOptions.__dataclass_fields__}
    if isinstance(follow_up, os.PathLike):
        given["follow_up"] = os.fspath(follow_up)
    if completions is not None:
        given["completions"] = [open_data(each, where=where, query=query, na=na).frame for each in completions]
    options, replicates = AuditOptions.of(**given), replicates_of(rehearse)
    gate = Gate.of(fail_on, criterion)
    text: dict[str, Any] = {"encoding": encoding, "skip": skip, "names": None if names is None else as_list(names)}
    # A built-in data set brings roles of its own.
    columns = None if isinstance(data, str) and data == adult.NAME else needed_columns(options)
    source = open_data(data, db=db, where=where, query=query, columns=columns, na=na, **text)
    asked = options.as_json()
    if ".imp" in source.column_names:
        source, given["completions"] = _unstacked(open_data(data, db=db, where=where, query=query, na=na, **text))
        options = AuditOptions.of(**given)
    if source.preset:
        options = AuditOptions.of(**_with_presets(given, options, source.preset))
        asked = options.as_json()
    reading = {"data": os.fspath(data) if isinstance(data, str | os.PathLike) else None, "where": where, "query": query}
    reading |= {"na": na, "db": os.fspath(db) if db and source.path == store_path(db) else None}
    asked = {name: value for name, value in text.items() if value is not None} | asked
    unsliced = None
    if where and (units := whole_sample_columns(options, source.column_names)):
        unsliced = open_data(data, db=db, query=query, columns=units, na=na, **text).frame
    made = Audit(
        source, options, {name: value for name, value in reading.items() if value} | asked, replicates, unsliced
    )
    if gate is not None:
        gate.check(made._analysis)
        gate.enforce(made)
    return made


def _unstacked(source: Source) -> tuple[Source, list[pd.DataFrame]]:
    """mice's long form holds each row once as it was and once for each completion. Those are not more rows."""
    frame, labels = source.frame, [".imp", ".id"]
    copies = dict(list(frame.groupby(".imp"))) if ".id" in frame else {}
    if 0 not in copies or any(list(copy[".id"]) != list(copies[0][".id"]) for copy in copies.values()):
        raise FairmissError(
            "The column .imp marks stacked imputations. To pool them, each needs the same rows (.id) as the original "
            "data, which has .imp = 0. In mice, use complete(imp, 'long', include = TRUE)."
        )
    original, *completions = (copies[at].drop(columns=labels).reset_index(drop=True) for at in sorted(copies))
    note = f"The table stacks {len(completions)} imputations of {len(original):,} rows. `mi` pools them."
    return replace(source, table=Packed.of(original), notes=(*source.notes, note)), completions


def _with_presets(given: dict[str, Any], options: AuditOptions, preset: Preset) -> dict[str, Any]:
    """A built-in data set's roles fill in what was not given, as far as they still make sense."""
    roles = fill_roles(preset, given["outcome"], given["group"], given["positive"])
    filled = {"outcome": roles.outcome, "group": roles.group, "positive": roles.positive}
    if options.features is None and options.prediction is None and options.model is None:
        taken = [*options.group, options.baseline, options.weights, options.strata, options.cluster]
        filled["features"] = roles.features_without(taken)
    return given | filled
