"""The trainer for GPUs: many networks of one shape, stacked into one. Only these modules import torch."""
