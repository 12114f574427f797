"""Follow-up of a random sample of the incomplete rows: planning it, and the audit afterwards."""
