"""What is measured in each group. All that differs between classification and regression is in a `Family`."""

from fairmiss_stats.metrics.confusion import CONFUSION
from fairmiss_stats.metrics.definition import Family, Metric, Role, Span, Task
from fairmiss_stats.metrics.loss import LOSS

FAMILIES: dict[Task, Family] = {family.task: family for family in (CONFUSION, LOSS)}

__all__ = ["CONFUSION", "FAMILIES", "LOSS", "Family", "Metric", "Role", "Span", "Task"]
