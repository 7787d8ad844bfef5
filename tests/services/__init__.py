"""Tests against real Redis and MinIO processes."""
