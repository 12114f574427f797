"""The bridge's audit, for tests that read no other table than `rates` and `gaps`."""

import json
from dataclasses import asdict

import fairmiss_stats as fm
from fairmiss_stats.api import r_bridge
from fairmiss_stats.reading.r_columns import frame_to_r
from fairmiss_stats.store.runs import as_json


def rates_only(factors=(), r_model=None, from_r=None, **arguments):
    if r_model is not None:
        arguments["model"] = r_bridge._wrapped(r_model["name"], r_model["score"], arguments)
    audit = fm.audit(**arguments)
    tables = {name: frame_to_r(audit.table(name)) for name in ("rates", "gaps")}
    return {"kind": "audit", "tables": tables, "facts": json.loads(as_json(asdict(audit._analysis.facts())))}


r_bridge._JOBS["rates_only"] = rates_only
