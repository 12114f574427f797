"""What the R package calls: `call` takes and returns only lists, text, numbers, arrays and wired frames."""

import json
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
from tqdm import tqdm

import fairmiss_stats as fm
from fairmiss_stats.api.live_audit import Audit
from fairmiss_stats.api.results import Result
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.auditing.gap_covariance import gap_covariances
from fairmiss_stats.auditing.level_order import in_level_order
from fairmiss_stats.base.errors import FairmissError, FairmissWarning, require_known
from fairmiss_stats.base.files import REPORT_FORMATS, report_format, write_text
from fairmiss_stats.base.language import speaking
from fairmiss_stats.base.run import Run
from fairmiss_stats.base.threads import one_blas_thread
from fairmiss_stats.data.labels import class_key
from fairmiss_stats.data.names import as_list
from fairmiss_stats.reading.from_r import converted_by_package
from fairmiss_stats.reading.r_columns import Wire, column_to_r, frame_from_r, frame_to_r
from fairmiss_stats.store.runs import as_json

_READING = ("db", "where", "query", "na", "encoding", "skip", "names")


# R exits without shutting Python down, so tqdm's own lock would be reported as a leaked semaphore.
tqdm.set_lock(threading.RLock())


@speaking("r")
def call(job: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Errors and warnings are returned, so that R can signal them as its own conditions."""
    with converted_by_package(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FairmissWarning)
        try:
            reply = {"value": _JOBS[job](**_decoded(arguments))}
        except FairmissError as error:
            reply = {"error": str(error)}
    return reply | {"warnings": list(dict.fromkeys(str(each.message) for each in caught))}


def _decoded(value: Any, na: Any = ()) -> Any:
    if isinstance(value, Mapping):
        if ".frame" in value:
            return frame_from_r(value, na)
        na = _decoded(value["na"]) if "na" in value else na
        return {key: _decoded(each, na) for key, each in value.items()}
    if isinstance(value, list):
        return [_decoded(each, na) for each in value]
    # R has no whole numbers unless asked.
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**63 else value


_Output = Callable[[pd.DataFrame], pd.DataFrame]


class _RModel:
    """A fitted R model that gives one column of classes, scores or values."""

    def __init__(self, output: _Output) -> None:
        self._output = output

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        return self._output(features).iloc[:, 0].to_numpy()


class _RClassifier(_RModel):
    """One that also gives a column of probabilities for each class."""

    def __init__(self, output: _Output, probabilities: _Output, names: list[str]) -> None:
        self._output, self._probabilities, self._names = output, probabilities, names
        self.classes_ = np.array([0, 1] if names == ["0", "1"] else names, dtype=object)

    def predict_proba(self, features: pd.DataFrame) -> np.ndarray:
        return self._complete(self._probabilities(features))

    def predict(self, features: pd.DataFrame) -> np.ndarray:
        output = self._output(features)
        if output.shape[1] == 1:
            # The model's own decision, which need not be its likeliest class.
            return output.iloc[:, 0].to_numpy()
        # The last of tied classes wins, as a probability of exactly one half predicts the positive class.
        return self.classes_[::-1][self._complete(output)[:, ::-1].argmax(axis=1)]

    def _complete(self, probabilities: pd.DataFrame) -> np.ndarray:
        if unscored := probabilities.isna().any(axis=1).sum():
            raise FairmissError(f"it gave NA for {unscored:,} rows.")
        return probabilities[self._names].to_numpy(float)


def _wrapped(name: str, score: Callable[[Wire], Mapping[str, Any]], arguments: Mapping[str, Any]) -> _RModel:
    """R does not say what a model's `predict` gives, so it is tried on a few rows."""
    data = arguments["data"]

    def call_r(features: pd.DataFrame, probabilities: bool) -> pd.DataFrame:
        if threading.current_thread() is not threading.main_thread():
            raise RuntimeError("R can be called from the main thread only.")
        wire = frame_to_r(features, data if isinstance(data, pd.DataFrame) else None)
        reply = score({"features": wire, "probabilities": probabilities})
        if "error" in reply:
            raise FairmissError(reply["error"])
        return frame_from_r(reply["value"])

    reading = {key: arguments[key] for key in _READING if key in arguments}
    features = fm.read(data, columns=as_list(arguments["features"]), **reading)
    rows = features.iloc[features.isna().any(axis=1).to_numpy().argsort(kind="stable")[:20]]
    output, probabilities = partial(call_r, probabilities="threshold" in arguments), partial(call_r, probabilities=True)
    tried = output(rows)
    names = list(tried.columns) if tried.shape[1] > 1 else _classes_with_probabilities(tried, probabilities, rows)
    # Reports name a model by its class.
    if not names:
        return type(name, (_RModel,), {})(output)
    return type(name, (_RClassifier,), {})(output, probabilities, names)


def _classes_with_probabilities(predicted: pd.DataFrame, probabilities: _Output, rows: pd.DataFrame) -> list[str]:
    """Of a model that gives classes unless asked. It may have none, and is then audited on its classes alone."""
    try:
        names = list(probabilities(rows).columns)
    except FairmissError:
        return []
    classes = set(map(class_key, predicted.iloc[:, 0].dropna()))
    return names if len(names) > 1 and classes <= set(map(class_key, names)) else []


def _audited(r_model: Mapping[str, Any] | None = None, **arguments: Any) -> Audit:
    if r_model is not None:
        arguments["model"] = _wrapped(r_model["name"], r_model["score"], arguments)
    return fm.audit(**arguments)


def _audit(
    factors: Sequence[Sequence[Any]] = (),
    from_r: Mapping[str, list[str]] | None = None,
    planning: bool = False,
    **arguments: Any,
) -> Wire:
    """`factors` pairs the names of columns with their levels. `from_r` says which arguments R made itself."""
    if planning:
        aim = {name: arguments.pop(name, None) for name in ("budget", "metric", "level")}
        return frame_to_r(_audited(**arguments).follow_up(**aim))
    try:
        audit, gate = _audited(**arguments), None
    except fm.GateError as error:
        audit, gate = cast(Audit, error.audit), {"message": str(error), "failures": error.failures}
    orders = {name: as_list(levels) for name, levels in factors}
    run = replace(audit.run, facts={**audit.run.facts, "from_r": from_r or {}})
    shown = Result(in_level_order(run, audit._analysis.roles.groups, orders))
    with one_blas_thread():
        covariances = list(map(vars, gap_covariances(audit._analysis)))
    sets = [each.metrics for target in audit._analysis.targets for each in (target, target.scores) if each]
    labels = {metric.name: metric.label for each in sets for metric in each.metrics}
    return _packed(shown) | {"covariances": covariances, "labels": labels, "gate": gate}


def _packed(result: Result) -> Wire:
    """R keeps `record` as text beside the tables, so a result outlives this process."""
    run = result.run
    record = {each.name: getattr(run, each.name) for each in fields(run) if each.name != "tables"}
    record["layout"] = {name: table.dtypes.astype(str).to_dict() for name, table in run.tables.items()}
    tables = {name: frame_to_r(table) for name, table in run.tables.items()}
    facts = json.loads(as_json({"seed": float(run.seed), **run.options, **run.facts}))
    packed = {"kind": run.kind, "tables": tables, "record": as_json(record), "facts": facts}
    return packed | {"text": repr(result), "run_id": run.run_id}


def _unpacked(record: str, tables: Mapping[str, pd.DataFrame]) -> Result:
    parts = json.loads(record)
    typed = {}
    for name, dtypes in parts.pop("layout").items():
        if name not in tables or not set(dtypes) <= set(tables[name].columns):
            raise FairmissError(f"The table {name!r} was removed or changed. Use the result as it was returned.")
        typed[name] = tables[name][list(dtypes)].astype(object).astype(dtypes)
    return Result(Run(tables=typed, **parts))


def _report(
    record: str, tables: Any, path: str | None = None, form: str | None = None, table: str | None = None
) -> str | None:
    form = form or ("html" if path is None else report_format(path))
    form = REPORT_FORMATS.get(f".{form}", form)
    require_known("report format", [form], dict.fromkeys(REPORT_FORMATS.values()))
    if table is not None and form != "tex":
        raise FairmissError("`table` chooses a table for LaTeX. End the file's name in .tex, or leave out `table`.")
    result = _unpacked(record, tables)
    if form != "docx":
        return result._render(form, path) if table is None else result.to_latex(table, path)
    if path is None:
        raise FairmissError("A Word report is a file. Give its `path`.")
    result.to_docx(path)
    return None


def _figures(record: str, tables: Any, folder: str, form: Any) -> list[str]:
    return list(map(str, _unpacked(record, tables).save_figures(folder, form)))


def _rank(scores: Any, **arguments: Any) -> Wire:
    result = fm.rank(_unpacked(**scores) if isinstance(scores, Mapping) else scores, **arguments)
    facts = result.to_dict()
    tables = {"ranks": pd.DataFrame(facts["methods"]), "pairs": result.pairs, "intervals": result.intervals}
    for name, table in tables.items():
        tables[name] = table.astype({key: str for key in ("block", "method_a", "method_b") if key in table})
    wired = {name: frame_to_r(table) for name, table in tables.items()}
    documents = {"json": result.to_json(), "svg": result.to_svg(), "text": repr(result)}
    inputs = [str(result.input_file.resolve())] if result.input_file else []
    return {"tables": wired, "facts": json.loads(documents["json"]), "documents": documents, "inputs": inputs}


def _ampute(data: Any, **arguments: Any) -> Wire:
    mask = fm.ampute(data, **arguments)
    return {
        "source": _source(mask.source, data),
        "missing": frame_to_r(mask.missing),
        "rates": frame_to_r(mask.rates),
        "probabilities": mask.probabilities,
        "recipe": json.loads(as_json(mask.recipe)),
        "withheld": list(mask.withheld),
        "text": repr(mask),
    }


def _impute(data: Any, imputer: str, m: int, seed: int, iterations: Any = None, exclude: Any = (), **how: Any) -> Wire:
    from fairmiss_stats.api.imputing import impute_source

    source = open_data(data, **how)
    long = impute_source(source, imputer, m=m, long=True, iterations=iterations, exclude=exclude, seed=seed)
    like = data if isinstance(data, pd.DataFrame) else pd.DataFrame()
    n_rows, filled = len(source.frame), {}
    for name, column in source.frame.items():
        holes = np.flatnonzero(column.isna())
        draws = long[name].iloc[(n_rows * np.arange(1, m + 1)[:, None] + holes).ravel()]
        if draws.notna().any():
            filled[name] = {"rows": holes + 1.0, "draws": column_to_r(draws, like.get(name))}
    return {"source": _source(source.frame, data), "filled": filled}


def _source(frame: pd.DataFrame, data: Any) -> Wire:
    """The table that was worked on. Of R's own, only the rows that were kept and the cells read as missing."""
    if not isinstance(data, pd.DataFrame):
        return frame_to_r(frame)
    holes = {name: np.flatnonzero(column.isna()) + 1.0 for name, column in frame.items()}
    return {"rows": frame.index.to_numpy() + 1.0, "holes": holes}


_JOBS: dict[str, Callable[..., Any]] = {
    "audit": _audit,
    "ampute": _ampute,
    "impute": _impute,
    "rank": _rank,
    "report": _report,
    "figures": _figures,
    "compare": lambda **arguments: _packed(fm.compare(**arguments)),
    "simulate": lambda **arguments: _packed(fm.simulate(**arguments)),
    "load_run": lambda **arguments: _packed(fm.load_run(**arguments)),
    "save": lambda record, tables, db: _unpacked(record, tables).save(db),
    "query": lambda **arguments: frame_to_r(fm.query(**arguments)),
    "read": lambda **arguments: frame_to_r(fm.read(**arguments)),
    "write": lambda path, text, inputs: write_text(path, text, inputs),
}
