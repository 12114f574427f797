"""`missforest` beside R's missForest, column by column: error on the masked cells, and CPU time on one thread.

    python -m benchmarks.missforest DATA_DIR > benchmarks/results/missforest.txt

Each table gives up to 30,000 complete rows, and loses 15% of the cells of four columns, drawn at random unless named.
The error is the root mean square in standard deviations, or the share of wrong levels. Ours is the mean of five seeds,
and R runs once. The defaults were chosen on the tables of `--tuning`, and on no others. R takes about 10 minutes.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import fairmiss_stats as fm
from benchmarks.imputers import PEERS, SEEDS, column_errors
from fairmiss_stats.data.codebook import Codebook

ROWS, RATE, COLUMNS, MOST_LEVELS = 30_000, 0.15, 4, 50
TUNING = (
    *("ggplot2::diamonds", "bank.csv", "dplyr::storms", "forcats::gss_cat", "compas.csv", "ggplot2::txhousing"),
    *("plyr::baseball", "lubridate::lakers", "mets::twinbmi", "sandwich::InstInnovation", "survival::flchain"),
)
HELD_OUT = (
    *("adult", "credit_default.csv", "communities.csv", "lme4::InstEval", "mets::prt", "mice::fdgs"),
    *("mitools::pisamaths", "nlme::MathAchieve"),
)
NAMED = {"ggplot2::diamonds": ["carat", "depth", "cut", "color"]}


def read(name: str, data_dir: Path) -> pd.DataFrame:
    if "::" not in name:
        return fm.read(name if name == "adult" else data_dir / name)
    package, table = name.split("::")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        code = f"data({table}, package = '{package}'); write.csv({table}, commandArgs(TRUE), row.names = FALSE)"
        subprocess.run(["Rscript", "-e", code, path], check=True, capture_output=True)
        return fm.read(path)


def masked_table(name: str, data_dir: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    frame = read(name, data_dir)
    frame = frame.loc[:, frame.isna().mean() < 0.25].dropna()
    frame = frame.sample(min(ROWS, len(frame)), random_state=0).reset_index(drop=True)
    sizes = Codebook.learn(frame).sizes
    frame = frame.loc[:, (sizes <= MOST_LEVELS) & (frame.nunique() > 1)]
    # R fills whole numbers with fractions, and so do we in a column of floats.
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("integer"), float))
    columns = NAMED.get(name) or list(np.random.default_rng(0).choice(frame.columns, COLUMNS, replace=False))
    return frame, fm.ampute(frame, "mcar", RATE, columns=columns).apply()


def ours(full: pd.DataFrame, masked: pd.DataFrame) -> tuple[pd.Series, float]:
    codebook = Codebook.learn(masked)
    truth, holes = codebook.encode(full), masked.isna().to_numpy()
    fm.MissForestImputer().fit_transform(masked.head(200))  # compiled code
    start = time.process_time()
    filled = [fm.MissForestImputer(random_state=seed).fit_transform(masked) for seed in range(SEEDS)]
    seconds = (time.process_time() - start) / SEEDS
    runs = [column_errors(truth, codebook.encode(each), holes, codebook.sizes) for each in filled]
    return pd.DataFrame(runs).mean(), seconds


def in_r(full: pd.DataFrame, masked: pd.DataFrame) -> tuple[pd.Series, float]:
    codebook = Codebook.learn(masked)
    filled, seconds = PEERS["R missForest"][2](codebook.encode(masked), codebook.sizes)
    return column_errors(codebook.encode(full), filled, masked.isna().to_numpy(), codebook.sizes), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in TUNING if options.tuning else HELD_OUT:
            full, masked = masked_table(name, options.data_dir)
            (error, seconds), (r_error, r_seconds) = ours(full, masked), in_r(full, masked)
            table = pd.DataFrame({"ours": error, "R": r_error, "ratio": error / r_error})
            print(f"{name}, {full.shape[0]:,} x {full.shape[1]}: {seconds:.2f} s against {r_seconds:.1f} s", end=", ")
            print(f"{r_seconds / seconds:.0f} times as fast")
            print(table.set_axis(full.columns[table.index]).round(4).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
