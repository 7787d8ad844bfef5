"""Metrics, calibration, and the choice of threshold, epoch and unit count."""
