"""Probability scores for a population of two classes, a baseline's scores, and their true metrics.

A score is a rising function of a latent one. That is the population's normal latent score, or the log odds of its
fitted model. A baseline adds normal noise to the same latent score, so it is correlated and ranks somewhat worse.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from benchmarks.worlds.score_laws import GRID, Law, logistic_slope, metrics, on_grid, with_noise
from benchmarks.worlds.traits import BASELINE, RARE

SLOPES = (0.5, 1.5)
OBSERVED_EXPECTED = (0.6, 1.6)
# Log odds level off here, so that no score is 0 or 1.
LIMIT = 10.0


@dataclass(frozen=True)
class Link:
    """From a latent score to a probability."""

    intercept: float
    slope: float
    rounded: bool = False

    def __call__(self, latent):
        score = expit(LIMIT * np.tanh((self.intercept + self.slope * latent) / LIMIT))
        return np.round(score, 2).clip(0.01, 0.99) if self.rounded else score

    def breaks(self, threshold):
        """The latent scores at which the prediction or the rounded score jumps."""
        scores = np.arange(0.015, 0.99, 0.01) if self.rounded else np.array([threshold])
        return (LIMIT * np.arctanh(logit(scores) / LIMIT) - self.intercept) / self.slope


class Recalibrated:
    """A fitted classifier whose probabilities pass through a link."""

    def __init__(self, model, link):
        self.model, self.link = model, link
        self.classes_, self.feature_names_in_ = model.classes_, model.feature_names_in_

    def __repr__(self):
        return f"Recalibrated({self.model[-1]})"

    def predict_proba(self, features):
        score = self.link(_log_odds(self.model, features))
        return np.column_stack([1 - score, score])

    def predict(self, features):
        return self.classes_[self.predict_proba(features).argmax(axis=1)]


def _log_odds(model, features):
    """Finite in a tree's pure leaves too."""
    return logit(0.005 + 0.99 * model.predict_proba(features)[:, 1])


class Scores:
    """Lists have an entry for each group. Identical groups share one law and one link."""

    def __init__(self, rng, population):
        self.population, self.model, self._fitted = population, None, None
        self._identical = "identical groups" in population.traits
        if population.model:
            self._fitted = _log_odds(population.model, population.columns.frame[population.columns.features])
        self._masses = self._latent_masses()
        self._noise = 0.0 if population.model else 1.0

        pooled = Law(GRID, self._masses.sum(axis=0))
        if population.model:  # which does not see the group
            self._links = self._draw_links(rng, [pooled]) * len(self._masses)
            self.model = Recalibrated(population.model, self._links[0])
        else:
            self._links = self._draw_links(rng, [with_noise(each, 1.0) for each in self._masses])
        self.threshold = self._draw_threshold(rng, pooled.prevalence)

        self._extra_noise = self._baseline_links = None
        if BASELINE in population.traits:
            spread = np.sqrt(pooled.mean(GRID**2) - pooled.mean(GRID) ** 2 + self._noise**2)
            self._extra_noise = spread * rng.uniform(0.3, 0.8, len(self._masses))
            self._baseline_noise = np.hypot(self._noise, self._extra_noise)
            self._baseline_links = self._draw_links(rng, list(map(with_noise, self._masses, self._baseline_noise, strict=True)))

    def _law_of(self, group):
        return np.zeros_like(group) if self._identical else group

    def _latent_masses(self):
        """By group, outcome and point of `GRID`: the law of the latent score before its noise."""
        population = self.population
        group, levels = self._law_of(population.group), 1 if self._identical else population.levels
        masses = np.zeros((levels, 2, len(GRID)))
        for effect, weight in population.effects():
            for outcome, mass in enumerate(weight * population.outcome_masses(effect)):
                centre = self._fitted if population.model else population.margin(slice(None), effect, outcome)
                masses[:, outcome] += on_grid(centre, mass, group, levels)
        return masses

    def _draw_links(self, rng, laws):
        """Each group's calibration lies between one that all share and one of its own."""
        own = self.population.disparity if len(laws) > 1 else 0.0
        low, high = np.log([SLOPES, OBSERVED_EXPECTED]).T
        targets = np.exp((1 - own) * rng.uniform(low, high) + own * rng.uniform(low, high, (len(laws), 2)))
        rounded = "rounded scores" in self.population.traits
        return [replace(_link(law, *target), rounded=rounded) for law, target in zip(laws, targets, strict=True)]

    def _draw_threshold(self, rng, prevalence):
        """It flags about as many as have the outcome, or several times as many if that is rare."""
        share = prevalence * (rng.uniform(2, 5) if RARE in self.population.traits else rng.uniform(0.7, 1.2))
        laws = [with_noise(each, 1.0) if self._noise else Law(GRID, each) for each in self._masses]
        scores = np.concatenate([link(law.values) for link, law in zip(self._links, laws, strict=True)])
        masses, order = np.concatenate([law.masses.sum(axis=0) for law in laws]), np.argsort(scores)
        quantile = scores[order][np.searchsorted(masses[order].cumsum(), (1 - share) * masses.sum())]
        # Rounded down, so that a tree's highest leaf is flagged.
        return float(np.clip(np.floor(100 * quantile + 1e-9) / 100, 0.02, 0.95))

    def scored(self, rng, sample):
        """The sample with these scores, and the predictions that they give."""
        latent, law = self._fitted[sample.rows] if self.model else sample.latent, self._law_of(sample.group)
        score, baseline = np.choose(law, [link(latent) for link in self._links]), None
        if self._baseline_links:
            latent = latent + self._extra_noise[law] * rng.normal(size=len(latent))
            baseline = np.choose(law, [link(latent) for link in self._baseline_links])
        return replace(sample, prediction=(score >= self.threshold).astype(int), score=score, baseline=baseline)

    def rates(self):
        """By metric, for each group."""
        if not self.model:
            return self._rates(self._noisy_laws(self._links, np.ones(len(self._links))))
        population = self.population
        masses = sum(weight * population.outcome_masses(effect) for effect, weight in population.effects())
        score, law = self._links[0](self._fitted), self._law_of(population.group)
        return self._rates([Law(score[law == at], masses[:, law == at]) for at in range(len(self._links))])

    def baseline_rates(self):
        if not self._baseline_links:
            return None
        return self._rates(self._noisy_laws(self._baseline_links, self._baseline_noise))

    def _noisy_laws(self, links, noises):
        for masses, link, noise in zip(self._masses, links, noises, strict=True):
            law = with_noise(masses, noise, link.breaks(self.threshold))
            yield Law(link(law.values), law.masses)

    def _rates(self, laws):
        found = [metrics(law, self.threshold) for law in laws]
        return {metric: np.resize([each[metric] for each in found], self.population.levels) for metric in found[0]}


def _link(law, calibration_slope, observed_expected):
    """It has about that calibration. A common outcome cannot be much overpredicted."""
    slope = logistic_slope(law.values, law.masses) / calibration_slope
    expected = min(law.prevalence / observed_expected, 0.4 + 0.6 * law.prevalence)
    return Link(brentq(lambda shift: law.mean(Link(shift, slope)(law.values)) - expected, -99, 99, xtol=1e-3), slope)
