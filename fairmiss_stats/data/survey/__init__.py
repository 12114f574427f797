"""What a survey's variance needs: stages of sampling, a calibration, or replicate weights."""
