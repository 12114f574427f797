"""The report of an audit whose groups are known only as probabilities."""
