"""From scores to a decision: thresholds, baselines, calibration, importance and slices."""
