"""Sampling through vLLM, on the stage's own device or behind a server."""
