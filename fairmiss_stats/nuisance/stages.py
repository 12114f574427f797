"""Values come to be seen in stages. Each stage may depend on the covariates, and on all that earlier stages showed.

    P(row is usable) = product over stages k of P(stage k is seen | earlier stages were, and their values)

This is missingness at random in its sequential form, as for dropout, though the holes need not be nested.

Staying uncensored is the last stage. The others may depend on how follow-up ended, which censoring itself cannot.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairmiss_stats.data.covariates import Covariate, missing_indicator
from fairmiss_stats.data.follow_up_times import FollowUp
from fairmiss_stats.metrics import Role

STATUS = "(how follow-up ended)"
_LOG_CHANCE = np.log(1e-3)
_MOST_STRAYS = 0.04
"""As a share of the rows that would have it by chance."""


@dataclass(frozen=True, eq=False)
class Stage:
    """Columns that are seen together. The roles that it `serves` are unknown in a row that fails it."""

    name: str
    seen: np.ndarray
    serves: frozenset[Role]
    shows: tuple[Covariate, ...]
    whole_clusters: bool = False
    """Whether clusters, and not rows, are seen or lost."""
    follow_up: FollowUp | None = None
    """Set where the stage is that of staying uncensored."""
    also_given: tuple[Covariate, ...] = ()
    """Known on reaching it, and for its own models alone."""

    @property
    def as_seen(self) -> tuple[Covariate, ...]:
        """Its columns as covariates for all rows (Rosenbaum and Rubin 1984)."""
        return (*(replace(each, role=None) for each in self.shows), missing_indicator(self.name, self.seen))


@dataclass(frozen=True, eq=False)
class Step:
    """A stage as some metrics meet it: the rows that have `reached` it, and what is `given` in those rows."""

    stage: Stage
    reached: np.ndarray
    given: tuple[Covariate, ...]
    selecting: tuple[Step, ...] = ()
    """For censoring: the earlier steps that may depend on how follow-up ended, so that its models must undo them."""

    def weights(self, hazards: Sequence[np.ndarray]) -> np.ndarray:
        """From the hazards of the `selecting` steps. 0 in the rows that have not reached this one."""
        chances = np.prod([np.ones(len(self.reached)), *hazards], axis=0)
        return np.divide(1, chances, out=np.zeros(len(chances)), where=self.reached)

    @property
    def passed(self) -> np.ndarray:
        return self.reached & self.stage.seen

    @property
    def known(self) -> frozenset[Role]:
        return frozenset(each.role for each in self.given if each.role)


@dataclass(frozen=True, eq=False)
class Path:
    """The steps to a row that has all that some metrics need, and what is `given` at the end."""

    steps: tuple[Step, ...]
    given: tuple[Covariate, ...]
    passed: np.ndarray


def path_to(
    needs: frozenset[Role],
    stages: Sequence[Stage],
    covariates: Sequence[Covariate],
    counted: np.ndarray,
    error: Covariate,
) -> Path:
    """A stage that serves no needed role costs no row, and is a covariate as it was seen.

    The `error` joins the covariates once the outcome and the prediction have.
    """
    steps: list[Step] = []
    given, reached = tuple(covariates), counted

    def with_error(given: tuple[Covariate, ...]) -> tuple[Covariate, ...]:
        both = {Role.OUTCOME, Role.PREDICTION} <= {each.role for each in given}
        return (*given, error) if both else given

    for stage in stages:
        if not stage.serves & needs:
            given += stage.as_seen
            continue
        if stage.follow_up is not None:
            given = tuple(each for each in given if each.name != STATUS)
        if (reached & ~stage.seen).any():
            step = Step(stage, reached, with_error(given))
            steps.append(step if stage.follow_up is None else _censoring_step(step, steps))
        given, reached = given + stage.shows, reached & stage.seen
    return Path(tuple(steps), with_error(given), reached)


def _censoring_step(step: Step, earlier: Sequence[Step]) -> Step:
    names = {each.name for each in step.given}
    more = (each for each in step.stage.also_given if each.name not in names and each.role not in step.known)
    selecting = (each for each in earlier if any(covariate.name == STATUS for covariate in each.given))
    return replace(step, given=(*step.given, *more), selecting=tuple(selecting))


def is_nested(inner: np.ndarray, outer: np.ndarray, counts: np.ndarray | None = None) -> bool:
    """Whether rows that lack `inner` lack `outer` too, beyond chance. Both mark the rows that are seen.

    A few strays may have `outer`. They are too few to stand for the others, as they would have to if `inner` were a
    covariate as seen. So they are set aside, and that is valid on the same assumption as if there were none.
    """
    n_holes, n_strays, n_outer, n_inner = (
        np.count_nonzero(rows) if counts is None else counts[rows].sum()
        for rows in (~inner, outer & ~inner, outer, inner)
    )
    share = n_outer / (n_holes + n_inner)
    if not 0 < share < 1:
        return False
    return bool(n_strays <= _MOST_STRAYS * share * n_holes and (n_holes - n_strays) * np.log1p(-share) < _LOG_CHANCE)


def merged(stages: Sequence[Stage]) -> Stage:
    return Stage(
        ", ".join(stage.name for stage in stages),
        np.logical_and.reduce([stage.seen for stage in stages]),
        frozenset().union(*(stage.serves for stage in stages)),
        tuple(each for stage in stages for each in stage.shows),
    )


def with_twins_merged(stages: Sequence[Stage]) -> list[Stage]:
    """Columns with the same holes are one stage."""
    twins: dict[bytes, list[Stage]] = {}
    for stage in stages:
        twins.setdefault(np.packbits(stage.seen).tobytes(), []).append(stage)
    return [merged(each) for each in twins.values()]


def with_prerequisites(stages: Sequence[Stage], counts: np.ndarray | None = None) -> list[Stage]:
    """A stage without which a later one is never seen serves that one's roles too."""
    done: list[Stage] = []
    for stage in reversed(stages):
        later = (
            each.serves for each in done if each.serves - stage.serves and is_nested(stage.seen, each.seen, counts)
        )
        done.append(replace(stage, serves=stage.serves.union(*later)))
    return done[::-1]
