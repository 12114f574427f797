"""Masks, stored beside the data that they leave unchanged, and the views that join the two."""

import hashlib
import json
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.validation import Count, checked
from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.data.names import literal, quoted, sql_name
from fairmiss_stats.missingness.mask import Mask
from fairmiss_stats.reading import adult
from fairmiss_stats.reading.frames import registered
from fairmiss_stats.store.connection import Connection
from fairmiss_stats.store.datasets import find_dataset, load_frame, table_of

DEFAULT_FOLDS = 5
_FOLD_STRATA_LEVELS = 20


def save_mask(
    con: Connection, data_hash: str, mask: Mask, name: str | None = None, folds: np.ndarray | int = DEFAULT_FOLDS
) -> int:
    """The id of the mask, which is stored unless it is there already. `folds` is each row's fold, or a count."""
    folds = folds if isinstance(folds, np.ndarray) else _drawn_folds(mask, folds)
    recipe = json.dumps(mask.recipe, sort_keys=True, default=lambda value: value.item())
    digest = hashlib.sha256(f"{data_hash}{recipe}{mask.seed}".encode())
    for part in (np.packbits(mask.cells), mask.probabilities, folds.astype(np.int32)):
        digest.update(part.tobytes())
    same = "SELECT mask_id FROM meta.masks WHERE digest = $1 AND ($2::VARCHAR IS NULL OR lower(name) = lower($2))"
    if found := con.execute(f"{same} ORDER BY mask_id", [digest.hexdigest(), name]).fetchall():
        return found[0][0]
    if name is not None:
        _require_free(con, name)
    columns, withheld = list(map(sql_name, mask.columns)), list(map(sql_name, mask.withheld))
    record = [name, data_hash, digest.hexdigest(), mask.recipe["mechanism"], mask.recipe.get("rate"), mask.seed, recipe]
    ((mask_id,),) = con.execute(
        "INSERT INTO meta.masks VALUES (nextval('meta.mask_ids'), ?, ?, ?, ?, ?, ?, ?, ?, ?, DEFAULT) "
        "RETURNING mask_id",
        [*record, columns, withheld],
    ).fetchall()

    digits = np.ascontiguousarray(mask.cells).view(np.uint8) + np.uint8(ord("0"))
    rows = pd.DataFrame(
        {"bits": digits.view(f"S{len(columns)}").ravel().astype(str), "probability": mask.probabilities}
    )
    rows["kind"] = rows.groupby(["bits", "probability"], sort=False).ngroup()
    tables = {
        "mask_kinds": rows.drop_duplicates("kind"),
        "mask_rows": rows[["kind"]].assign(row_index=rows.index, fold=folds),
        "mask_rates": mask.rates.assign(requested=mask.recipe.get("rate", np.nan)).reset_index(names="position"),
    }
    for table, frame in tables.items():
        with registered(con, frame.assign(mask_id=mask_id)) as select:
            con.execute(f"INSERT INTO meta.{table} BY NAME {select}")
    con.execute(f"CREATE VIEW masked.mask_{mask_id} AS {_masked_select(con, mask_id, data_hash, columns)}")
    if name is not None:
        con.execute(f"CREATE VIEW masked.{quoted(name)} AS SELECT * FROM masked.mask_{mask_id}")
    return mask_id


def _drawn_folds(mask: Mask, n_folds: int) -> np.ndarray:
    n_folds = checked(Count, n_folds, "The number of folds")
    strata = np.zeros(len(mask.source), dtype=np.intp)
    for role in {"group", "outcome"} & set(mask.recipe):
        codes, levels = pd.factorize(mask.source[mask.recipe[role]])
        if len(levels) <= _FOLD_STRATA_LEVELS:
            strata += (codes + 1) * (1 if role == "group" else _FOLD_STRATA_LEVELS + 1)
    return assign_folds(len(strata), n_folds, derive_seed(mask.seed, "folds"), strata=strata)


def _require_free(con: Connection, name: str) -> None:
    if not name.strip() or name == adult.NAME or re.fullmatch(r"mask[:_]\s*\d+", name, re.IGNORECASE):
        raise FairmissError(f"A mask cannot be called {name!r}. Choose another --name.")
    if find_dataset(con, name):
        raise FairmissError(f"{name!r} is the name of a stored data set. Choose another --name.")
    if (used := find_mask(con, name)) is not None:
        raise FairmissError(f"{name!r} is the name of mask {used}. Choose another --name, or `delete --mask {used}`.")


def _masked_select(con: Connection, mask_id: int, data_hash: str, columns: Sequence[str]) -> str:
    names = con.sql(f"SELECT * FROM {table_of(data_hash)}").columns
    prefix = "mask_"
    while {f"{prefix}{extra}" for extra in ("row", "fold", "pattern")} & {name.lower() for name in names}:
        prefix = f"_{prefix}"
    removed = {name: f"substring(m.bits, {place}, 1) = '1'" for place, name in enumerate(columns, 1)}
    values = [
        f"CASE WHEN NOT {removed[name]} THEN d.{quoted(name)} END AS {quoted(name)}"
        if name in removed
        else f"d.{quoted(name)}"
        for name in names
    ]
    lost = [f"CASE WHEN {removed[name]} THEN {literal(name)} END" for name in names if name in removed]
    return (
        f"SELECT {', '.join(values)}, m.row_index AS {prefix}row, m.fold AS {prefix}fold, "
        f"concat_ws(', ', {', '.join(lost)}) AS {prefix}pattern "
        f"FROM (SELECT *, row_number() OVER () - 1 AS {prefix}row FROM {table_of(data_hash)}) AS d "
        f"JOIN main.mask_rows AS m ON m.row_index = d.{prefix}row WHERE m.mask_id = {mask_id} ORDER BY m.row_index"
    )


def find_mask(con: Connection, ref: str) -> int | None:
    """The id that "mask:ID", or a name in any letter case, stands for."""
    query = "SELECT mask_id FROM meta.masks WHERE lower(?) IN (lower(name), 'mask:' || mask_id, 'mask_' || mask_id)"
    found = con.execute(query, [ref]).fetchall()
    return found[0][0] if found else None


def masks_of(con: Connection, data_hash: str) -> list[int]:
    found = con.execute("SELECT mask_id FROM meta.masks WHERE data_hash = ? ORDER BY mask_id", [data_hash])
    return [mask_id for (mask_id,) in found.fetchall()]


def load_mask(con: Connection, mask_id: int) -> tuple[str, Mask]:
    """The hash of the data, and the mask with that data as its `source`."""
    query = "SELECT data_hash, seed, recipe, columns, withheld FROM meta.masks WHERE mask_id = ?"
    ((data_hash, seed, recipe, columns, withheld),) = con.execute(query, [mask_id]).fetchall()
    kinds = con.execute("SELECT * FROM meta.mask_kinds WHERE mask_id = ? ORDER BY kind", [mask_id]).fetchnumpy()
    rows = con.execute("SELECT kind FROM meta.mask_rows WHERE mask_id = ? ORDER BY row_index", [mask_id]).fetchnumpy()
    patterns = np.frombuffer("".join(kinds["bits"]).encode(), dtype=np.uint8).reshape(-1, len(columns)) == ord("1")
    return data_hash, Mask(
        source=load_frame(con, data_hash),
        columns=tuple(columns),
        cells=patterns[rows["kind"]],
        probabilities=np.asarray(kinds["probability"])[rows["kind"]],
        recipe=json.loads(recipe),
        seed=seed,
        withheld=tuple(withheld),
    )


def delete_mask(con: Connection, mask_id: int) -> None:
    for (name,) in con.execute("DELETE FROM meta.masks WHERE mask_id = ? RETURNING name", [mask_id]).fetchall():
        for view in filter(None, (name, f"mask_{mask_id}")):
            con.execute(f"DROP VIEW IF EXISTS masked.{quoted(view)}")
    for table in ("mask_kinds", "mask_rows", "mask_rates"):
        con.execute(f"DELETE FROM meta.{table} WHERE mask_id = ?", [mask_id])
