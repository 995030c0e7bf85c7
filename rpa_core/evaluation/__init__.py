"""Scoring replies: shared metrics, imported replies, human ratings and statistical tests."""
