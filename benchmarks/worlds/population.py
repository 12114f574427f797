"""A population, samples from it, and its true gaps.

The population is a finite list of rows, each with a law for its outcome and prediction. A sample draws rows with
replacement and then draws from their laws. The rates are sums of expected values, and have no Monte Carlo error.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr, softmax
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.designs import MEANS, RATIOS
from benchmarks.worlds.covariates import draw_columns, standardized
from benchmarks.worlds.traits import RARE, SITES

LEVELS = np.array(list("ABCDE"))

ERROR_LAWS = {"normal": stats.norm(), "t": stats.t(5), "lognormal": stats.lognorm(0.7)}
# A sample of a tenth repeats few rows.
POPULATION_TO_SAMPLE = 10
TRAINING_ROWS = 2_000
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


@dataclass(frozen=True)
class Sample:
    rows: np.ndarray
    group: np.ndarray
    outcome: np.ndarray
    prediction: np.ndarray
    score: np.ndarray | None = None
    latent: np.ndarray | None = None
    baseline: np.ndarray | None = None


@cache
def _errors(law):
    """A fine grid of quantiles, with mean 0 and variance 1. Errors are drawn from it, so their moments are exact."""
    return standardized(ERROR_LAWS[law].ppf((np.arange(2**16) + 0.5) / 2**16))


def _mean_absolute(errors, shift):
    """E|shift + error|, for sorted errors with mean 0."""
    below = np.searchsorted(errors, -shift)
    return shift - 2 * (shift * below + np.append(0, np.cumsum(errors))[below]) / len(errors)


class Population:
    """One index, the confounder, drives both the model's errors and the holes. So does the site's effect."""

    def __init__(self, rng, traits, n, selection_rate=None, skill=1.0):
        """`skill` multiplies the distance between the latent scores of the two classes."""
        self.traits, self.n, self.size = traits, n, POPULATION_TO_SAMPLE * n
        self.numeric = "numeric outcome" in traits
        self.clustered = bool(traits & {"sites as clusters", "small clusters"})
        self.columns = draw_columns(rng, traits, self.size)
        self._draw_survey(rng)
        self._draw_confounder(rng)
        self._draw_groups(rng)
        self._draw_sites(rng)
        self._draw_laws(rng, skill)
        if selection_rate is not None:
            self._cut = brentq(lambda cut: self._selection_rate_at(cut) - selection_rate, -5, 50, xtol=1e-3)

    def _selection_rate_at(self, cut):
        self._cut = cut
        return self._expected_terms(self.site_effects[self.site])[[1, 3]].sum(axis=0).mean()

    def _draw_survey(self, rng):
        strata = rng.integers(2, 7) if "strata" in self.traits else 1
        self.stratum = rng.choice(strata, self.size, p=rng.dirichlet(np.full(strata, 8.0)))
        self.weight = np.ones(self.size)
        if "weights" in self.traits:
            log_weight = rng.normal(0, 0.4, strata)[self.stratum] + rng.normal(0, rng.uniform(0.2, 0.7), self.size)
            self.weight = rng.choice([1, 1000]) * np.exp(log_weight)

    def _draw_confounder(self, rng):
        columns, z = self.columns, self.columns.z
        drivers = columns.labs[:2] + columns.visits + columns.features[:2]
        self._slopes = np.where(z.columns.isin(drivers), rng.choice([-1.0, 1.0], z.shape[1]), 0) / np.sqrt(len(drivers))
        if "many weak confounders" in self.traits:
            self._slopes = rng.choice([-1.0, 1.0], z.shape[1]) / np.sqrt(z.shape[1])
        self._curved = rng.permutation(drivers)[:2]
        self._pair = rng.permutation(drivers)[:2]
        self._survey_effect = np.zeros(self.size)
        if "strata" in self.traits:
            self._survey_effect += standardized(rng.normal(size=self.stratum.max() + 1)[self.stratum])
        if "weights" in self.traits:
            self._survey_effect += 0.8 * standardized(np.log(self.weight))
        raw = self._raw_confounder(z, slice(None))
        self._centre, self._scale = raw.mean(), raw.std()
        self.index = self.confounder(z, slice(None))

    def _raw_confounder(self, z, rows):
        total = z.to_numpy() @ self._slopes + self._survey_effect[rows]
        if "curved effects" in self.traits:
            first, second = z[self._curved].to_numpy().T
            total += 0.8 * np.minimum(first**2, 4) + 0.7 * np.sin(2 * second)
        if "interactions" in self.traits:
            total += 1.8 * np.tanh(z[self._pair].to_numpy().prod(axis=1))
        return total

    def confounder(self, z, rows):
        """The index of these rows, from the given values of their covariates."""
        return np.clip((self._raw_confounder(z, rows) - self._centre) / self._scale, -3, 3)

    def _draw_groups(self, rng):
        self.levels = rng.integers(3, 6) if "three to five groups" in self.traits else 2
        shares = np.sort(rng.dirichlet(np.full(self.levels, 8.0)))[::-1]
        if "small minority" in self.traits:
            least = max(rng.uniform(0.03, 0.1), 80 / self.n)
            shares = np.append((1 - least) * shares[:-1] / shares[:-1].sum(), least)
        self.shares = shares
        # Multiplies every way in which groups differ, apart from their holes.
        self.disparity = 0.0 if "identical groups" in self.traits else rng.uniform(0.2, 1)
        drivers = np.column_stack([self.index, self.columns.z[self.columns.features[0]]])
        logits = np.log(shares) + drivers @ rng.normal(0, 0.3 * self.disparity, (2, self.levels))
        self.group = (softmax(logits, axis=1).cumsum(axis=1)[:, :-1] < rng.random((self.size, 1))).sum(axis=1)

    def _draw_sites(self, rng):
        """Sites lie within strata, differ in size, and differ in their mix of groups."""
        self.site, self.site_effects, self.site_sd = np.zeros(self.size, int), np.zeros(1), 0.0
        if not self.traits & set(SITES):
            return
        if "small clusters" in self.traits:  # such as one patient's visits, which share a group
            count = self.n // rng.integers(2, 6)
            sizes = 1e-9 + (rng.choice(self.levels, count, p=self.shares)[:, None] == np.arange(self.levels))
        else:
            # With only a few rows to a site, holes that follow the site could not be told from hidden dependence.
            count = rng.integers(30, min(300, self.n // 25) + 1)
            sizes = rng.lognormal(0, 0.4, (count, 1)) * rng.lognormal(0, 0.6 * self.disparity, (count, self.levels))
        strata = self.stratum.max() + 1
        for stratum, level in np.ndindex(strata, self.levels):
            rows, sites = (self.stratum == stratum) & (self.group == level), np.arange(stratum, count, strata)
            self.site[rows] = rng.choice(sites, rows.sum(), p=sizes[sites, level] / sizes[sites, level].sum())
        self.site_sd = rng.uniform(0.5, 1.0)
        self.site_effects = rng.normal(0, self.site_sd, count)

    def _draw_laws(self, rng, skill):
        features = self.columns.z[self.columns.features].to_numpy()
        slopes = rng.normal(size=features.shape[1])
        slopes[:2] = [2, 1]
        self.signal = standardized(features @ slopes)
        shifts = rng.normal(0, 0.3 * self.disparity, (3, self.levels))
        self._outcome_shift, self._score_shift, self._noise_shift = shifts[:, self.group]
        self._mean = rng.uniform(1, 2) * self.signal + self._outcome_shift
        self._index_slope = rng.choice([-1, 1]) * rng.uniform(0.6, 1.2)
        self.model = self.prediction = None
        if self.numeric:
            law = rng.choice(["t", "lognormal"]) if "heavy-tailed errors" in self.traits else "normal"
            self.errors = _errors(str(law))
            self.prediction = self._mean - self._outcome_shift + rng.normal(0, 0.3, self.size)
        else:
            rare = RARE in self.traits
            prevalence = rng.uniform(0.01, 0.04) if rare else rng.uniform(0.15, 0.6)
            logits = (self._mean + self._index_slope * (self.index + self.site_effects[self.site]))[:5000]
            self._mean = self._mean + brentq(lambda shift: expit(logits + shift).mean() - prevalence, -20, 20)
            self._skill = skill * (rng.uniform(2.2, 3.0) if rare else rng.uniform(1.3, 2.4))
            self._cut = 0.8 if rare else 0.0
            self.threshold = float(rng.choice([0.2, 0.35, 0.5, 0.7]))
        if "model at hand" in self.traits:
            self._fit_model(rng)

    def _fit_model(self, rng):
        features = self.columns.frame[self.columns.features]
        text = list(features.select_dtypes("category"))
        # Without arcsinh, a linear model turns a skewed feature into errors with heavy tails.
        encoder = make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text),
            remainder=make_pipeline(StandardScaler(), FunctionTransformer(np.arcsinh)),
        )
        if rng.random() < 0.3:
            tree = DecisionTreeRegressor if self.numeric else DecisionTreeClassifier
            learner = tree(max_depth=6, min_samples_leaf=20, random_state=0)
        else:
            learner = Ridge() if self.numeric else LogisticRegression(max_iter=500)
        rows = rng.integers(self.size, size=TRAINING_ROWS)
        self.model = make_pipeline(encoder, learner).fit(features.iloc[rows], self._draw_outcome(rng, rows))
        self.prediction = self.model.predict(features).astype(float)

    def _location(self, rows, effect):
        """The outcome's mean if it is numeric, and its logit otherwise."""
        return self._mean[rows] + self._index_slope * (self.index[rows] + effect)

    def _spread(self, rows, effect):
        return np.exp(0.2 * (self.index[rows] + effect) + 0.5 * self._noise_shift[rows])

    def margin(self, rows, effect, outcome):
        """The mean of a latent score with standard normal noise, which is positive for a positive prediction."""
        skill = self._skill * np.exp(-0.6 * (self.index[rows] + effect) + 0.5 * self._noise_shift[rows])
        return 0.4 * self.signal[rows] + self._score_shift[rows] + skill * (outcome - 0.5) - self._cut

    def _draw_outcome(self, rng, rows):
        effect = self.site_effects[self.site[rows]]
        if self.numeric:
            return self._location(rows, effect) + self._spread(rows, effect) * rng.choice(self.errors, len(rows))
        return (rng.random(len(rows)) < expit(self._location(rows, effect))).astype(int)

    def sample(self, rng):
        """Strata have fixed sizes, in proportion to the population's, as a stratified variance assumes."""
        strata = [np.flatnonzero(self.stratum == stratum) for stratum in np.unique(self.stratum)]
        rows = np.concatenate([rng.choice(some, round(len(some) / POPULATION_TO_SAMPLE)) for some in strata])
        rows = rng.permutation(rows)
        group, outcome = self.group[rows], self._draw_outcome(rng, rows)
        if "identical groups" in self.traits:
            group = self._relabelled(rng, rows)
        if self.prediction is not None:
            return Sample(rows, group, outcome, self.prediction[rows])
        latent = self.margin(rows, self.site_effects[self.site[rows]], outcome) + rng.normal(size=len(rows))
        return Sample(rows, group, outcome, (latent > 0).astype(int), expit(latent + logit(self.threshold)), latent)

    def _relabelled(self, rng, rows):
        """Groups drawn apart from all else, so that every gap is exactly 0."""
        if "small clusters" in self.traits:
            return rng.choice(self.levels, len(self.site_effects), p=self.shares)[self.site[rows]]
        return rng.choice(self.levels, len(rows), p=self.shares)

    def _expected_terms(self, effect):
        """For each row, the expected cells (tn, fp, fn, tp), or the expected losses and 1."""
        rows = slice(None)
        if self.numeric:
            bias, spread = self._location(rows, effect) - self.prediction, self._spread(rows, effect)
            absolute = spread * _mean_absolute(self.errors, bias / spread)
            return np.array([absolute, bias**2 + spread**2, bias, np.ones(self.size)])
        positive = expit(self._location(rows, effect))
        if self.prediction is None:
            fpr, tpr = ndtr(self.margin(rows, effect, 0)), ndtr(self.margin(rows, effect, 1))
        else:
            fpr = tpr = self.prediction
        return np.array([(1 - positive) * (1 - fpr), (1 - positive) * fpr, positive * (1 - tpr), positive * tpr])

    def effects(self):
        """The sites' effects to sum over, each with its weight. Undeclared sites are the population's own. Declared
        clusters stand for new ones, and are integrated out."""
        if self.clustered:
            return list(zip(self.site_sd * _NODES, _NODE_WEIGHTS, strict=True))
        return [(self.site_effects[self.site], 1.0)]

    def outcome_masses(self, effect):
        """Each row's weight, shared between the outcomes 0 and 1."""
        positive = expit(self._location(slice(None), effect))
        return self.weight * np.array([1 - positive, positive])

    def rates(self):
        """By metric, for each group."""
        terms = sum(weight * self._expected_terms(effect) for effect, weight in self.effects())
        totals = np.array([np.bincount(self.group, self.weight * term) for term in terms])
        if "identical groups" in self.traits:
            totals = np.repeat(totals.sum(axis=1, keepdims=True), self.levels, axis=1)
        ratios = MEANS if self.numeric else RATIOS
        return {metric: (top @ totals) / (bottom @ totals) for metric, (top, bottom) in ratios.items()}
