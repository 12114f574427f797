"""A target with group probabilities: its two proxy estimates, its bounds, and the verdicts that those give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairmiss_stats.auditing.target import Target
from fairmiss_stats.bounds.proxy import ProxyBounds, mean_limits, proxy_bounds
from fairmiss_stats.inference.contrasts import OUTSIDE, UNDETERMINED, Contrast, simultaneous_level
from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.pooling import pool_estimates
from fairmiss_stats.inference.proxy import PROXY_ESTIMATORS, WEIGHTED, ProbableGroups, are_thin, proxy_estimate
from fairmiss_stats.metrics import Span


@dataclass(frozen=True, eq=False, kw_only=True)
class ProxyTarget(Target):
    probable: ProbableGroups

    @property
    def mended(self) -> bool:
        """Whether some groups are known."""
        return self.probable.recalibration is not None

    @cached_property
    def adjusted(self) -> bool:
        return self.mended and super().adjusted

    @cached_property
    def proxy_estimates(self) -> dict[str, Estimate]:
        return {
            name: pool_estimates([proxy_estimate(name, fit.sample, self.probable) for fit in self.fits])
            for name in PROXY_ESTIMATORS
        }

    @cached_property
    def _bounds(self) -> list[ProxyBounds]:
        return [proxy_bounds(fit.sample, self.probable) for fit in self.fits]

    def proxy_range(self, pairs: Contrast, *, simultaneous: bool = False) -> Span:
        """The two rates' sampling errors are added, which holds whatever their correlation."""
        level = self.table.options.conf_level
        if simultaneous:
            level = simultaneous_level(level, len(self.table.groups))
        return pairs.range(*mean_limits(self._bounds, level))

    def proxy_statuses(self, pairs: Contrast) -> np.ndarray:
        """`PROXY_BOUNDS` where the bounds may give a verdict. A group is thin by its expected size."""
        thin = np.logical_or(*pairs.sides(are_thin(self.proxy_estimates[WEIGHTED].sizes)))
        return np.where(thin, Status.THIN, Status.WITHHELD if self.withheld else Status.PROXY_BOUNDS)

    def proxy_verdicts(self, pairs: Contrast, *, simultaneous: bool = False) -> np.ndarray:
        """As with any gap, `OUTSIDE` must also hold once all the pairs are allowed for."""
        tolerance = self.tolerance(type(pairs))
        own, joint = (
            pairs.verdicts(*self.proxy_range(pairs, simultaneous=each), tolerance) for each in (simultaneous, True)
        )
        open_ = ((own == OUTSIDE) & (joint != OUTSIDE)) | (self.proxy_statuses(pairs) != Status.PROXY_BOUNDS)
        return np.where(open_, UNDETERMINED, own)
