"""Seeded untidy tables. What decides a column's type is often in one row, which a condition may leave out."""

import datetime as dt
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet

N_ROWS = 330
CODES = ["-99", "2020-01-05", "gone"]
CONDITIONS = [
    "sex = 'F'",
    "whole > 500 OR whole IS NULL",
    "score > (SELECT median(score) FROM data) AND sex <> 'Unknown'",
    "typeof(count) = 'DOUBLE' AND count % 3 = 0 OR few = 1",
    "day < DATE '2020-03-01' -- early",
    "grade < 'high'",
    "score > 1e9",
    "scor > 0",
]
QUERIES = [
    "FROM data WHERE few < 2",
    "SELECT sex, grade, count(*) AS n, sum(score) AS total FROM data GROUP BY ALL",
    "SELECT count, sex, name FROM data JOIN (VALUES (2, 'two'), (0, 'none')) AS t(few, name) USING (few)",
    "SELECT whole, score FROM data WHERE score > 1 UNION ALL (SELECT count, whole FROM data LIMIT 3)",
    "SELECT CASE WHEN count > 900 THEN 'x' ELSE '1' END::INT FROM data",
]


def _sprinkled(rng, values, *strays):
    """With each stray in no row, in one or in many."""
    values = list(values)
    for stray in strays:
        for at in rng.integers(N_ROWS, size=rng.choice([0, 1, 1, 30])):
            values[at] = stray
    return values


def _common(rng):
    def some(values, *strays):
        return _sprinkled(rng, values, *strays)

    def drawn(*levels):
        return [levels[at] for at in rng.integers(len(levels), size=N_ROWS)]

    late = [0] * (N_ROWS // 2) + list(range(N_ROWS // 2))
    return {
        "sex": some(drawn("F", "M"), "f", " M", "Unknown", "gone", None),
        "few": some(drawn(0, 1, 2), -99, None),
        "count": some(rng.integers(1000, size=N_ROWS).tolist(), -99, -(2**31), None),
        "whole": some(rng.integers(1000, size=N_ROWS).astype(float).tolist(), 0.5, -0.0, -99.0, None),
        "score": some(rng.normal(size=N_ROWS).round(2).tolist(), float("nan"), float("inf"), -99.0, None),
        "late": some(late, 2**60 + 1, -99, None),
        "flag": some(drawn(True, False), None),
        "day": some([dt.date(2020, 1, 1) + dt.timedelta(int(at)) for at in rng.integers(99, size=N_ROWS)], None),
        "digits": some(drawn(*(f"{at}.5" for at in range(rng.choice([15, 99])))), "gone", "about 5", None),
        "grade": some(drawn("low", "high"), "mid", None),
        "id": [f"p{at}" for at in rng.permutation(N_ROWS)],
        "empty": [None] * N_ROWS,
    }


def arrow_table(seed):
    rng = np.random.default_rng(seed)
    columns = {name: pa.array(values) for name, values in _common(rng).items()}
    grades = pa.array(["low", "mid", "high", "top"])
    codes = pa.compute.index_in(columns["grade"], grades)
    columns["grade"] = pa.DictionaryArray.from_arrays(codes, grades, ordered=True)
    columns["site"] = pa.DictionaryArray.from_arrays(rng.integers(3, size=N_ROWS), ["c", "gone", "a", "unused"])
    columns["single"] = columns["score"].cast(pa.float32())
    columns["at"] = columns["day"].cast(pa.timestamp("us")).cast(pa.timestamp("us", "UTC"))
    columns["price"] = pa.array(_sprinkled(rng, map(Decimal, rng.integers(9, size=N_ROWS).tolist()), Decimal(2**60)))
    columns["tags"] = pa.array([[at % 3] for at in range(N_ROWS)])
    return pa.table(columns)


def write(seed, path):
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(arrow_table(seed), path, row_group_size=100)
    elif path.suffix == ".duckdb":
        with duckdb.connect(path) as con:
            grade = "grade::ENUM('low', 'mid', 'high', 'top') AS grade"
            con.from_arrow(arrow_table(seed)).select(f"* REPLACE ({grade})").create("people")
    else:
        rng = np.random.default_rng(seed)
        columns = _common(rng)
        columns["pay"] = _sprinkled(rng, [f"{at}%" for at in rng.integers(20, size=N_ROWS)], "None", "?")
        lines = [
            ";".join("" if cell is None else str(cell) for cell in row) for row in zip(*columns.values(), strict=True)
        ]
        lines.insert(rng.integers(1, N_ROWS), "# checked")
        path.write_text("\n".join(["A title", ";".join(columns), *lines, "", "Source: a survey"]))
    return path


def selection(seed):
    """Keywords for `open_data`."""
    rng = np.random.default_rng(seed)
    query = QUERIES[seed // 3 % len(QUERIES)] if seed % 3 == 2 else None
    where = None if query and query != QUERIES[0] else CONDITIONS[seed % len(CONDITIONS)]
    return {"query": query, "where": where, "na": CODES if rng.random() < 0.6 else ()}
