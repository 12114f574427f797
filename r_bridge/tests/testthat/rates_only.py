"""The bridge's audit, for tests that read no other table than `rates` and `gaps`."""

import json
from dataclasses import asdict

from fairmiss_stats.api import r_bridge
from fairmiss_stats.reading.r_columns import frame_to_r
from fairmiss_stats.store.runs import as_json


def rates_only(factors=(), from_r=None, **arguments):
    audit = r_bridge._audited(**arguments)
    tables = {name: frame_to_r(audit.table(name)) for name in ("rates", "gaps")}
    return {"kind": "audit", "tables": tables, "facts": json.loads(as_json(asdict(audit._analysis.facts())))}


r_bridge._JOBS["rates_only"] = rates_only
