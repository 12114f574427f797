"""Writes format_N.duckdb.gz for the current format, and what its views hold. Never rerun it for a released format."""

import gzip
import json
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

import fairmiss_stats as fm
from fairmiss_stats.cli import main
from fairmiss_stats.store.schema import newest_format

HERE = Path(__file__).resolve().parent
STUDY = """
name = "fixture"
seed = 1
folds = 2
mechanisms = ["mar"]
train_rates = [0.3]
test_rates = [0.0, 0.3]
imputers = ["mean-mode", "knn"]
interventions = ["none"]
learners = ["logistic"]

[[datasets]]
name = "clean"
data = "clean"
outcome = "y"
positive = "1"
group = "sex"
level = "F"
related = ["age"]
predictive = ["score"]
"""


def fill(db):
    for command in ("import clean.csv", "ampute clean --mechanism mcar --rate 0.3 --columns score --name holey"):
        assert not main([*command.split(), "--db", db], standalone_mode=False), command
    roles = {"outcome": "y", "prediction": "yhat", "group": "sex", "reference": "M", "db": db}
    fm.audit("clean", rehearse=2, **roles).save(db)
    fm.audit("holey", features=["score"], estimators=["mi"], imputations=2, **roles).save(db)
    fm.audit("clean", unseen_rate="lower", **roles).save(db)
    fm.audit("clean", "y", ["sex", "age"], "yhat", cuts={"age": [30]}, min_cell=30, db=db).save(db)
    probable = fm.read("clean", db=db).assign(p=lambda rows: rows.score.rank(pct=True))
    fm.audit(probable, group_probabilities={"F": "p"}, **roles | {"reference": "F"}).save(db)
    scored = probable.assign(old=probable.age.rank(pct=True))
    fm.audit(scored, **roles | {"prediction": "p"}, baseline="old", lower_is_positive=False).save(db)
    fm.audit(probable.assign(old=probable.age > 40), by="old", label="by age", **roles).save(db)
    mechanism = {"rate": 0.3, "coefficients": {"x1": 1}, "columns": ["x6"]}
    design = {"population": "classification", "pool": 2000, "learner": "logistic", "mechanisms": [mechanism]}
    fm.simulate(design | {"sizes": [200, 400, 800], "replicates": 2}, db=db)
    Path("study.toml").write_text(STUDY)
    fm.compare("study.toml", db=db)


def views(db):
    """For each view, a query that counts and digests its rows, and the answer."""
    found = fm.query(
        """SELECT v.schema_name || '.' || view_name AS view, list(column_name ORDER BY column_index) AS columns
           FROM duckdb_views() v JOIN duckdb_columns() c ON v.view_oid = c.table_oid
           WHERE NOT v.internal GROUP BY ALL ORDER BY ALL""",
        db,
    )
    record = {}
    for view, columns in found.itertuples(index=False):
        row = ", ".join(f'"{column}"' for column in columns)
        query = (
            "SELECT count(*) AS n_rows, md5(coalesce(string_agg(text, '' ORDER BY text), '')) AS digest "
            f"FROM (SELECT json_array({row})::VARCHAR AS text FROM {view})"
        )
        record[view] = {"query": query, **fm.query(query, db).to_dict("records")[0]}
    return record


if __name__ == "__main__":
    name = f"format_{newest_format()}"
    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copy(HERE.parent / "inputs" / "clean.csv", ".")
        fill("scratch.duckdb")
        # Runs name their input files. Copying the rows leaves no trace of this machine's paths in the new file.
        with duckdb.connect("scratch.duckdb") as con:
            for column in ("options", "facts"):
                con.execute(f"UPDATE meta.runs SET {column} = replace({column}, ?, '')", [f"{Path.cwd()}/"])
            con.execute("ATTACH 'fixture.duckdb' (STORAGE_VERSION 'v1.2.0'); COPY FROM DATABASE scratch TO fixture")
        (HERE / f"{name}.json").write_text(json.dumps(views("fixture.duckdb"), indent=1) + "\n")
        (HERE / f"{name}.duckdb.gz").write_bytes(gzip.compress(Path("fixture.duckdb").read_bytes(), mtime=0))
