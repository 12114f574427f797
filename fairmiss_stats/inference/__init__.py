"""Estimators, their influence values and intervals; contrasts, pooling and ranking."""
