"""What a comparison is run on: its prepared data, its folds and its masks."""

import json

import numpy as np

from fairmiss_stats.store.connection import Connection, StorePath, exists, reading
from fairmiss_stats.store.datasets import import_frame
from fairmiss_stats.store.masks import save_mask
from fairmiss_stats.studies.comparison.planning import Material
from fairmiss_stats.studies.comparison.preparation import Prepared

_THESE_FOLDS = "FROM meta.folds WHERE data_hash = ? AND strata = ? AND n_folds = ? AND seed = ?"


def stored_folds(db: StorePath, data: Prepared, n_folds: int, seed: int) -> np.ndarray | None:
    if db is None or not exists(db):
        return None
    with reading(db) as con:
        found = con.execute(f"SELECT folds {_THESE_FOLDS}", _identity(data, n_folds, seed)).fetchall()
    return np.array(found[0][0], dtype=np.intp) if found else None


def keep_material(con: Connection, material: Material, seed: int) -> None:
    """Store whatever part is not there yet."""
    import_frame(con, material.data.frame, None)
    for mask in material.masks.values():
        save_mask(con, material.data.data_hash, mask, folds=material.folds)
    identity = _identity(material.data, int(material.folds.max()) + 1, seed)
    if not con.execute(f"SELECT 1 {_THESE_FOLDS}", identity).fetchall():
        # As text, because DuckDB binds a long list one Python object at a time.
        con.execute(
            "INSERT INTO meta.folds VALUES (?, ?, ?, ?, ?::INTEGER[])", [*identity, str(material.folds.tolist())]
        )


def _identity(data: Prepared, n_folds: int, seed: int) -> list[object]:
    return [data.data_hash, json.dumps(data.fold_roles), n_folds, seed]
