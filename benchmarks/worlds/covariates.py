"""A population's covariates, real or synthetic, and the part that each plays."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

SHARED_DATA = Path(__file__).resolve().parents[2].parent / "shared" / "data"
ADULT = (
    "age,workclass,fnlwgt,education,education_num,marital_status,occupation,relationship,race,sex,capital_gain,"
    "capital_loss,hours_per_week,native_country,income"
)
FILES = {  # the columns to leave out, and how to read the file
    "adult.data": (["fnlwgt", "education", "income"], {"names": ADULT.split(","), "skipinitialspace": True}),
    "bank.csv": (["y"], {}),
    "credit_default.csv": (["Y"], {}),
    "compas.csv": (["score_text", "two_year_recid"], {}),
}


@dataclass(frozen=True)
class Columns:
    source: str
    frame: pd.DataFrame
    z: pd.DataFrame
    """The scale on which effects act. Each value is a function of the same cell of `frame`, and of no other."""
    labs: list[str]
    """Covariates with holes."""
    visits: list[str]
    """The earlier and the later column of a dropout."""
    almost_empty: list[str]
    features: list[str]
    """All other columns. They are the inputs of a model at hand."""


def standardized(values):
    return (values - values.mean()) / values.std()


def draw_columns(rng, traits, size):
    counts = [
        rng.integers(1, 4) if "covariates with holes" in traits else 0,
        2 if "monotone dropout" in traits else 0,
        1 if "almost empty column" in traits else 0,
    ]
    if "real covariates" in traits:
        source = str(rng.choice(list(FILES)))
        rows = rng.integers(len(_read(source)[0]), size=size)
        frame, z = (part.iloc[rows].reset_index(drop=True) for part in _read(source))
    else:
        wide = traits & {"many holey features", "many weak confounders"}
        width = sum(counts) + (rng.integers(12, 26) if wide else rng.integers(3, 8))
        source, (frame, z) = "synthetic", _synthetic(rng, traits, size, width)
    for name in frame.select_dtypes("category"):
        effects = rng.normal(size=len(frame[name].cat.categories))
        z[name] = standardized(effects[frame[name].cat.codes]).clip(-3, 3)
    parts = np.split(rng.permutation(list(frame)), np.cumsum(counts))
    return Columns(source, frame, z[list(frame)], *(part.tolist() for part in parts))


def _synthetic(rng, traits, size, width):
    loadings = rng.uniform(0, 0.8) * rng.uniform(-1, 1, width)
    values = rng.normal(size=(size, 1)) * loadings + rng.normal(size=(size, width)) * np.sqrt(1 - loadings**2)
    z = pd.DataFrame(values).add_prefix("x")
    frame, names = z.copy(), rng.permutation(list(z)).tolist()
    if "skewed covariates" in traits:
        for name in names[::2]:
            frame[name] = 100 * np.exp(rng.uniform(0.7, 1.3) * z[name])
    if "categorical features" in traits:
        for name in names[1::2][:5]:
            shares = rng.dirichlet(np.full(rng.integers(2, 9), 3.0))
            codes = np.searchsorted(ndtri(np.cumsum(shares)[:-1]), z[name])
            frame[name] = pd.Categorical.from_codes(codes, [f"kind {at}" for at in range(len(shares))])
    return frame, z


@cache
def _read(source):
    """The file's own holes are removed, since they need not be at random. Numbers act through their normal scores."""
    left_out, options = FILES[source]
    frame = pd.read_csv(SHARED_DATA / source, na_values="?", **options).drop(columns=left_out)
    numbers = list(frame.select_dtypes("number"))
    frame = frame.dropna(subset=numbers).fillna("not stated")
    frame = frame.astype({name: "category" for name in frame if name not in numbers})
    return frame, standardized(ndtri(frame[numbers].rank() / (len(frame) + 1))).clip(-3, 3)
