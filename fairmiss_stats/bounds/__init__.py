"""What a gap could be under weaker assumptions: worst cases, sensitivity, and finite-sample bounds."""
