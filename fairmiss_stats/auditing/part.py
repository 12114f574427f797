"""The weights, overlap and estimates of the metrics that need the same roles, within one `Fit`."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fairmiss_stats.auditing.predictions import COMPLETE_DATA
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.membership import Membership, kept_entries
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference import estimators
from fairmiss_stats.inference.augmentation import Augmented, augment, stage_factors
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.masses import at_own_scores, augmented_masses, weighted_masses
from fairmiss_stats.inference.overlap import Overlap, effective_sizes, measure_overlap
from fairmiss_stats.inference.score_estimates import Weighing
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.censoring import Censoring
from fairmiss_stats.nuisance.clusters import cluster_stage
from fairmiss_stats.nuisance.expectations import expected_terms
from fairmiss_stats.nuisance.fillings import Fillings, fill_features
from fairmiss_stats.nuisance.hazards import Propensity, fitted_propensity
from fairmiss_stats.nuisance.likely_scores import likely_scores
from fairmiss_stats.nuisance.stages import Stage, Step

if TYPE_CHECKING:
    from fairmiss_stats.auditing.fit import Fit


@dataclass(frozen=True, eq=False)
class Part:
    """The `metrics` (a mask) that have the same needs, and so the same usable rows, weights and overlap."""

    fit: Fit
    needs: frozenset[Role]
    metrics: np.ndarray
    _models: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def sample(self) -> Sample:
        return self.fit.sample.needing(self.needs)

    @cached_property
    def _weighted(self) -> Sample:
        """Its usable rows are those that pass the stages of `aipw`."""
        plan = self.fit.plan
        sample = self.sample if plan.features is None else plan.sample.needing(self.needs)
        return sample.among(plan.path(self.needs).passed)

    @property
    def doubts(self) -> list[str]:
        """Why the data leave open how these metrics' values went missing."""
        if self.fit.table.known_propensities is not None or not self.adjusts("aipw"):
            return []
        doubtful = self.fit.adjustment.doubtful if Role.OUTCOME in self.needs else []
        censored = self.fit.table.censoring_doubt if Role.OUTCOME in self.needs else None
        return [
            *([censored] if censored else []),
            *(
                f"{name!r} has one value wherever the outcome is missing. It may be written after the outcome, or "
                "decide who is followed up: name --covariates without it, or with it, to say which."
                for name in doubtful
            ),
            *(
                f"Whether {first.name} is known depends on {second.name}, and the other way round. Weighting needs one "
                "of them to come first."
                for first, second in self.fit.plan.circular
                if first.serves & self.needs
            ),
        ]

    def n_set_aside(self) -> int:
        """Rows that have all that is needed, but lack a column without which hardly any row does."""
        return self.sample.design.n_people(self.sample.usable & ~self._weighted.usable)

    def adjusts(self, estimator: str) -> bool:
        """With nothing missing, or nothing usable, an estimator gives the plain rates."""
        if estimator == "complete_case" or not self.sample.needs_adjusting:
            return False
        return bool(self.sample.usable.any() or (estimator == "aipw" and self._weighted.usable.any()))

    def estimate(self, estimator: str) -> Estimate:
        if estimator not in self._models:
            self._models[estimator] = self._estimate(estimator)
        return self._models[estimator]

    def _estimate(self, estimator: str) -> Estimate:
        if not self.adjusts(estimator):
            return estimators.complete_case(self.sample)
        if estimator == "ipw":
            sample = self.sample.among(self._chosen.steps[-1].passed)
            estimate = estimators.ipw(sample, self._chosen, self._overlap_of(sample, self._chosen))
        else:
            chances = self._chances(self.propensity("aipw"))
            estimate = estimators.aipw(self._weighted, chances, self._overlap(), self.augmented)
        return estimate.doubted(bool(self.doubts))

    def weighing(self, estimator: str) -> Weighing:
        like, propensity = self.estimate(estimator), self.propensity(estimator)
        if estimator == "ipw":
            sample = self.sample.among(propensity.steps[-1].passed).seen_with(self._chances(propensity))
            masses = weighted_masses(sample, estimators.usable_weights(sample, propensity.chances))
            net_of_fitting = partial(estimators.net_of_fitting, sample, propensity)
            return Weighing(sample, masses, like, self._overlap_of(sample, propensity), net_of_fitting)
        sample = self._weighted.seen_with(self.augmented.chances)
        if self._fillings is None and all(Role.PREDICTION in step.known for step in propensity.steps):
            masses = at_own_scores(sample, self.augmented.contributions())
        else:
            masses = augmented_masses(sample, propensity, self._expectations, self._likely_scores, self._fillings)
        return Weighing(sample, masses, like, self._overlap())

    def _likely_scores(self, step: Step) -> np.ndarray:
        if (key := ("scores", step)) not in self._models:
            self._models[key] = likely_scores(self._weighted, step, self.fit.crossfit(step.stage.whole_clusters))
        return self._models[key]

    def propensity(self, estimator: str) -> Propensity:
        return self._adaptive if estimator == "aipw" and self.fit.table.options.propensity is None else self._chosen

    def chances(self, estimator: str) -> np.ndarray | None:
        """Each row's of being usable; None where the estimator does not weight."""
        if not self.adjusts(estimator):
            return None
        chances = self._chances(self.propensity(estimator))
        return chances * self._fillings.chances if estimator == "aipw" and self._fillings else chances

    def _chances(self, propensity: Propensity) -> np.ndarray:
        return np.broadcast_to(propensity.chances, len(self.sample.usable))

    @cached_property
    def first(self) -> list[Stage]:
        shows = self.fit.clusters
        return [cluster_stage(self.sample.design, self._weighted.usable, shows)] if shows else []

    @cached_property
    def _adaptive(self) -> Propensity:
        steps = self.fit.plan.path(self.needs, self.first).steps
        return Propensity(steps, tuple(map(self.fit.hazard, steps)))

    @cached_property
    def _chosen(self) -> Propensity:
        fit, sample = self.fit, self.sample
        options, known = fit.table.options, fit.table.known_propensities
        if known is not None and (impossible := np.count_nonzero(known[fit.sample.usable] == 0)):
            raise FairmissError(f"{impossible:,} usable rows have a known propensity of 0. Give P(row is usable).")
        if known is not None and fit.target == COMPLETE_DATA:
            # Only the product over the stages is known, so they count as one.
            stage = Stage("all that is needed", fit.sample.usable, frozenset(Role), ())
            if (fit.sample.usable == sample.usable).all():
                return Propensity((Step(stage, sample.counted, fit.adjustment.covariates),), (known,))
        model = "logistic" if options.propensity is None or known is not None else options.propensity
        fitted = fitted_propensity(sample, fit.plain_plan.path(self.needs).steps, model, options.seed)
        if known is None:
            return fitted
        note = "The known probabilities are those of a complete row. What needs less has a logistic propensity."
        return replace(fitted, notes=[(None, note), *fitted.notes])

    @cached_property
    def _fillings(self) -> Fillings | None:
        if (features := self.fit.plan.features) is None:
            return None
        reached, context = self._weighted.usable, self.fit.plan.feature_context(self.needs, self.first)
        weights = np.divide(1, self._chances(self._adaptive), out=np.zeros(len(reached)), where=reached)
        return fill_features(self.sample, features, context, reached, weights, self.fit.table.options.seed)

    @cached_property
    def augmented(self) -> Augmented:
        sample = self.sample.among(self._weighted.usable)
        likely = None if self._censoring is None else self._terms_at(self._censoring.expected)
        return augment(sample, self.propensity("aipw"), self._expectations, self._fillings, likely)

    @cached_property
    def _censoring(self) -> Censoring | None:
        steps = self.propensity("aipw").steps
        return self.fit.censoring(steps[-1]) if steps and steps[-1].stage.follow_up is not None else None

    def _terms_at(self, risks: np.ndarray) -> np.ndarray:
        """Terms are linear in the outcome, so these are their means where the outcome's are the `risks`."""
        return self.sample.family.terms(risks, np.nan_to_num(self._weighted.prediction))

    @cached_property
    def _pooled_steps(self) -> list[Step]:
        """Those up to the one that shows the group."""
        return [each for each in self.propensity("aipw").steps if Role.GROUP not in each.known]

    @cached_property
    def _entries(self) -> Membership:
        """Of the pooled steps. A row that passes them adds to other groups only a correction of the models."""
        sample, steps, n_groups = self._weighted, self._pooled_steps, len(self.sample.groups)
        whole = (sample.counted & ~steps[-1].passed) | (self.fit.saturated is not None)
        factors = [np.abs(each) for each in stage_factors(self.propensity("aipw"))[: len(steps)]]
        probabilities = [self.fit.group_probabilities(step) for step in steps]

        def sizes(group: int) -> np.ndarray:
            own, weights = sample.groups.codes == group, sample.design.weights
            corrections = sum(factor * each[group] for factor, each in zip(factors, probabilities, strict=True))
            typical = weights[own].sum() / max(sample.n_rows[group], 1) or weights.mean()
            return np.where(whole | own, np.inf, corrections * weights / typical)

        return Membership.by_group([kept_entries(sizes(group), group, n_groups) for group in range(n_groups)])

    def _expectations(self, step: Step) -> tuple[Membership | None, np.ndarray]:
        sample, steps, codes = self._weighted, self.propensity("aipw").steps, self.sample.groups.codes
        if self._censoring is not None and step is steps[-1]:
            return None, self._terms_at(self._censoring.effective)

        def names(step: Step) -> tuple[str, ...]:
            return tuple(each.name for each in step.given if each.role is not Role.GROUP)

        members = self._entries if names(step) in map(names, self._pooled_steps) else None
        if (key := ("terms", names(step))) not in self._models:
            models = self.fit.saturated or self.fit.crossfit(step.stage.whole_clusters)
            rest, uncensored = steps[steps.index(step) :], None if self._censoring is None else self._censoring.values
            self._models[key] = expected_terms(sample, rest, models, members, self.needs, uncensored)
        terms = self._models[key]
        if members is None:
            return None, terms
        if step in self._pooled_steps:
            return members, terms * self.fit.group_probabilities(step)[members.groups, members.rows, None]
        in_own_group, own = np.zeros((len(codes), terms.shape[1]), order="F"), members.own(codes)
        in_own_group[members.rows[own]] = terms[own]
        return None, in_own_group

    def _overlap_of(self, sample: Sample, propensity: Propensity) -> Overlap:
        return measure_overlap(sample, sample.counted & ~sample.usable, self._chances(propensity))

    def _unfilled(self, complete: np.ndarray) -> Sample:
        """A row that lacks some of a batch could have any prediction."""
        return replace(self._weighted, prediction=np.where(complete, self._weighted.prediction, np.nan))

    def _overlap(self) -> Overlap:
        sample = self._weighted
        overlap = self._overlap_of(sample, self.propensity("aipw"))
        for complete, chances in self._fillings.batches if self._fillings else ():
            sizes = effective_sizes(sample.groups.codes[complete], 1 / chances[complete], len(sample.groups))
            overlap = overlap.beside(
                measure_overlap(self._unfilled(complete), sample.usable & ~complete, chances), sizes
            )
        return overlap
