"""CPU time and peak memory of reading, slicing and counting large tables.

    python -m benchmarks.slicing [counts] [slices] [--scale 0.2]

`counts` audits 50 million rows of three columns. `slices` reads 10 million rows with 20 numeric covariates, whole and
in part. The files take about 4 GiB of the temporary folder.
"""

import argparse
import sys
import tempfile

from benchmarks.processes import run

DECISIONS = """
SELECT CASE WHEN hash(i, 1) % 2 = 0 THEN 'Female' ELSE 'Male' END AS sex, (hash(i * 7 + 1) % 2)::BIGINT AS y,
    CASE WHEN hash(i * 3 + 2) % 4 > 0 THEN (hash(i * 5) % 2)::DOUBLE END AS yhat
FROM range({n_rows}) AS t(i)
"""
FORMATS = {
    "parquet": "COPY source TO 'data.parquet'",
    "csv": "COPY source TO 'data.csv'",
    "duckdb": "ATTACH 'data.duckdb' AS file; CREATE OR REPLACE TABLE file.people AS FROM source; DETACH file",
}
SELECTIONS = {
    "whole": "",
    "--where, 1% kept": "where='x3 > 2.326'",
    "--query, 1% kept": "query='SELECT sex, y, yhat, x0 + x1 AS x FROM data WHERE x3 > 2.326'",
}


def write(setup, formats, folder):
    statements = "; ".join(FORMATS[each] for each in formats)
    run([sys.executable, "-c", f"import duckdb\n{setup}\nduckdb.sql({statements!r})"], folder)


def measure(job, suffix, code, folder):
    cost = run([sys.executable, "-c", f"{code}\nimport time\nprint('seconds:', time.process_time())"], folder)
    print(f"{job:<18}{suffix:<9}{cost.seconds:6.1f} CPU s{cost.megabytes / 1024:7.2f} GiB", flush=True)


def counts(scale, formats, folder):
    write(f"source = duckdb.sql({DECISIONS.format(n_rows=int(scale * 50e6))!r})", formats, folder)
    for suffix in formats:
        arguments = f"report data.{suffix} --outcome y --group sex --prediction yhat".split()
        measure(
            "report", suffix, f"from fairmiss_stats.cli import main\nmain({arguments}, standalone_mode=False)", folder
        )


def slices(scale, formats, folder):
    write(f"from benchmarks.tables import table\nsource = table({int(scale * 10e6)})", formats, folder)
    for suffix in formats:
        for job, selection in SELECTIONS.items():
            read = f"source = open_data('data.{suffix}', {selection})\nsource.frame, source.data_hash"
            measure(job, suffix, f"from fairmiss_stats.api.sources import open_data\n{read}", folder)


if __name__ == "__main__":
    parts = {"counts": counts, "slices": slices}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--scale", type=float, default=1, help="The share of the rows to use.")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    args = parser.parse_args()
    for part in args.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](args.scale, args.formats, scratch)
