"""Stages in general: their fingerprints, their sources, and the one runner that builds them."""
