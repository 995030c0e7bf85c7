"""Metrics that serve several benchmarks."""
