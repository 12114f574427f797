"""Our imputers beside their peers: CPU time on one thread, error on the masked cells, and growth of memory.

    python -m benchmarks.imputers bank.csv --exclude y --out benchmarks/results/imputers.csv

The peers take minutes. They need R with mice and missForest, and `pip install missforest lightgbm`.
"""

import argparse
import importlib.util
import time
import tracemalloc
import warnings
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import fairmiss_stats as fm
from fairmiss_stats.data.codebook import Codebook
from fairmiss_stats.imputers.r_worker import run_r
from fairmiss_stats.imputers.registry import make_imputer

RATE = 0.2
COLUMNS_OF_EACH_KIND = 3
SEEDS = 5

# Only the imputing call is timed.
_R_PEER = """function(data, sizes) {
  frame <- as.data.frame(data)
  frame[is.nan(data)] <- NA
  frame[sizes > 0] <- lapply(frame[sizes > 0], factor)
  loadNamespace("%s")
  set.seed(1)
  spent <- system.time(done <- %s)
  list(sapply(done, function(column) if (is.factor(column)) as.numeric(levels(column))[column] else column),
       spent[["user.self"]] + spent[["sys.self"]])
}"""

Peer = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, float]]


def in_r(package: str, call: str, matrix: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, float]:
    (cells, seconds), _ = run_r(_R_PEER % (package, call), matrix, sizes, timeout=7_200)
    return cells.reshape(matrix.shape, order="F"), seconds[0]


def sklearn_knn(matrix: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, float]:
    """KNNImputer on standardised numbers and one-hot categories, taking the top category."""
    from sklearn.impute import KNNImputer

    scales = np.where(sizes, 1, np.nanstd(matrix, axis=0))
    blocks = [
        np.where(np.isnan(column), np.nan, column == np.arange(size)) if size else column
        for column, size in zip((matrix / scales).T[:, :, None], sizes, strict=True)
    ]
    start = time.process_time()
    filled = KNNImputer().fit_transform(np.hstack(blocks))
    seconds = time.process_time() - start
    parts = np.split(filled, np.maximum(sizes, 1).cumsum()[:-1], axis=1)
    columns = [part.argmax(axis=1) if size else part[:, 0] for part, size in zip(parts, sizes, strict=True)]
    return np.column_stack(columns) * scales, seconds


def pypi_missforest(matrix: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, float]:
    if importlib.util.find_spec("missforest") is None:
        raise fm.FairmissError("Run `pip install missforest lightgbm`.")
    from missforest import MissForest

    frame = pd.DataFrame(matrix).add_prefix("x")
    imputer = MissForest(categorical=list(frame.columns[sizes > 0]), verbose=0)
    imputer.classifier.set_params(n_jobs=1)
    imputer.regressor.set_params(n_jobs=1)
    start = time.process_time()
    filled = imputer.fit_transform(frame)
    return filled[frame.columns].to_numpy(), time.process_time() - start


PEERS: dict[str, tuple[str, float, Peer]] = {
    "mice, all pmm": ("mice", 30, partial(in_r, "mice", "mice::complete(mice::mice(frame, m = 1, method = 'pmm'))")),
    "mice, default methods": ("mice", 100, partial(in_r, "mice", "mice::complete(mice::mice(frame, m = 1))")),
    "scikit-learn KNNImputer": ("knn", 40, sklearn_knn),
    "PyPI missforest": ("missforest", 5, pypi_missforest),
    "R missForest": (
        "missforest",
        15,
        partial(in_r, "missForest", "missForest::missForest(frame, num.threads = 1)$ximp"),
    ),
}


def masked_sample(data: str, rows: int, exclude: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Random rows, whole and with a fifth of the cells gone from the first three numeric and categorical columns."""
    frame = fm.read(data).drop(columns=list(exclude))
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].astype("str").fillna("(not known)").astype("category")
    frame = frame.dropna().sample(frac=1, random_state=0).head(rows).reset_index(drop=True)
    coded = Codebook.learn(frame).sizes > 0
    columns = [*frame.columns[~coded][:COLUMNS_OF_EACH_KIND], *frame.columns[coded][:COLUMNS_OF_EACH_KIND]]
    return frame, fm.ampute(frame, "mcar", RATE, columns=columns).apply()


def column_errors(truth: np.ndarray, filled: np.ndarray, holes: np.ndarray, sizes: np.ndarray) -> pd.Series:
    """By position of the column: the root mean squared error in standard deviations, or the share of wrong levels."""
    misses = {j: (filled - truth)[holes[:, j], j] for j in np.flatnonzero(holes.any(axis=0))}
    return pd.Series(
        {
            j: (miss != 0).mean() if sizes[j] else np.sqrt((miss**2).mean()) / truth[:, j].std()
            for j, miss in misses.items()
        }
    )


def errors(truth: np.ndarray, filled: np.ndarray, holes: np.ndarray, sizes: np.ndarray) -> dict[str, float]:
    by_column = column_errors(truth, filled, holes, sizes)
    coded = sizes[by_column.index] > 0
    return {"nrmse": by_column[~coded].mean(), "wrong_share": by_column[coded].mean()}


def peak_megabytes(imputer: str, masked: pd.DataFrame) -> float:
    tracemalloc.start()
    make_imputer(imputer, 0).fit_transform(masked)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def run(
    data: str, rows: int = 32_000, exclude: Sequence[str] = (), peers: Sequence[str] = tuple(PEERS)
) -> pd.DataFrame:
    """A row for each peer. Ours is run with several seeds: `*_sd` is the noise from seed to seed."""
    full, masked = masked_sample(data, rows, exclude)
    codebook = Codebook.learn(masked)
    truth, matrix, sizes = codebook.encode(full), codebook.encode(masked), codebook.sizes
    records, memory = [], {}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for peer, (imputer, target, impute_by_peer) in PEERS.items():
            make_imputer(imputer, 0).fit_transform(masked.head(200))  # imports, and compiled code
            runs = []
            for seed in range(SEEDS):
                start = time.process_time()
                completed = make_imputer(imputer, seed).fit_transform(masked)
                seconds = time.process_time() - start
                runs.append({"seconds": seconds, **errors(truth, codebook.encode(completed), np.isnan(matrix), sizes)})
            ours = pd.DataFrame(runs)
            record = {"imputer": imputer, "peer": peer, "rows": len(full), "target_ratio": target, **ours.mean()}
            record |= ours.drop(columns="seconds").std().add_suffix("_sd").to_dict()
            if imputer not in memory:
                doubled = pd.concat([masked, masked], ignore_index=True)
                tables = {"half": masked.head(len(masked) // 2), "all": masked, "double": doubled}
                memory[imputer] = {f"peak_mb_{size}": peak_megabytes(imputer, part) for size, part in tables.items()}
            if peer in peers:
                try:
                    filled, seconds = impute_by_peer(matrix, sizes)
                except fm.FairmissError as error:
                    record["note"] = str(error)
                else:
                    record |= {"ratio": seconds / record["seconds"], "peer_seconds": seconds}
                    record |= {f"peer_{k}": v for k, v in errors(truth, filled, np.isnan(matrix), sizes).items()}
            records.append(record | memory[imputer])
            print(pd.Series(records[-1]).to_string(), end="\n\n", flush=True)
    return pd.DataFrame(records)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="a mixed-type table")
    parser.add_argument("--rows", type=int, default=32_000)
    parser.add_argument("--exclude", nargs="*", default=[], help="columns to leave out, such as the outcome")
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=list(PEERS), help="default: all")
    parser.add_argument("--out", help="a CSV file for the results")
    options = parser.parse_args()
    table = run(options.data, options.rows, options.exclude, options.peers)
    if options.out:
        table.to_csv(options.out, index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
