"""What is measured in each group. All that differs between classification and regression is in a `Family`."""

from fairmiss_stats.metrics.confusion import CONFUSION, SELECTION
from fairmiss_stats.metrics.definition import Family, Metric, MetricSet, Role, Span, Task
from fairmiss_stats.metrics.loss import LOSS

FAMILIES: dict[Task, Family] = {family.task: family for family in (CONFUSION, LOSS, SELECTION)}

__all__ = ["CONFUSION", "FAMILIES", "LOSS", "SELECTION", "Family", "Metric", "MetricSet", "Role", "Span", "Task"]
