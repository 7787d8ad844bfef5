"""Calibration, selection, metrics, confidence intervals, verdicts and routing."""
