"""A run as strict JSON: every table as records, with null for what is undefined or infinite."""

import json
from collections.abc import Mapping
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.run import Run


def as_json(run: Run) -> str:
    record = {
        "kind": run.kind,
        "run_id": run.run_id,
        "label": run.label,
        "seed": run.seed,
        "data_hash": run.data_hash,
        "versions": run.versions,
        "options": run.options,
        # Where the input lay, and which language asked for it, is no business of the report's readers.
        "facts": {
            name: value for name, value in run.facts.items() if name not in ("input_files", "language", "from_r")
        },
        "tables": {name: run.tables[name].to_dict("records") for name in sorted(run.tables)},
    }
    return json.dumps(_strict(record), indent=1, allow_nan=False, default=str) + "\n"


def _strict(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return value if isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(name): _strict(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(each) for each in value]
    if isinstance(value, np.ndarray | np.generic):
        return _strict(value.tolist())
    return None if value is pd.NA or value is pd.NaT else value
