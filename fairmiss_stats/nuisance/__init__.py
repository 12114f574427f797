"""The models behind an estimate: of which values are seen, and of the values that are not."""
