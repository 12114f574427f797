"""The outcomes of study cells, kept so that a study can resume or widen."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

import pandas as pd

from fairmiss_stats.reading.frames import registered
from fairmiss_stats.store.connection import StorePath, exists, reading, writing
from fairmiss_stats.studies.runner import CellResult


@dataclass(frozen=True)
class CellLedger:
    """The runner's ledger. Another release may compute a cell differently, so only this one's outcomes are loaded."""

    db: StorePath

    def load(self, keys: Sequence[str]) -> list[CellResult]:
        if not keys or not exists(self.db):
            return []
        with reading(self.db) as con, registered(con, pd.DataFrame({"cell_key": keys})) as wanted:
            rows = con.execute(
                f"SELECT cell_key, result, error, seconds FROM meta.cells SEMI JOIN ({wanted}) USING (cell_key) "
                "WHERE release = ?",
                [version("fairmiss-stats")],
            ).fetchall()
        return [CellResult(*row) for row in rows]

    def save(self, outcomes: Sequence[CellResult]) -> None:
        frame = pd.DataFrame(map(vars, outcomes)).astype({"text": "str", "error": "str"})
        with writing(self.db) as con, registered(con, frame) as rows:
            con.execute(f"DELETE FROM meta.cells WHERE cell_key IN (SELECT key FROM ({rows}))")
            con.execute(
                f"INSERT INTO meta.cells SELECT key, ?, text, error, seconds FROM ({rows})", [version("fairmiss-stats")]
            )
