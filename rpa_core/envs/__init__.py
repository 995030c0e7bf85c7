"""Environments: the other side of a dialogue with a model, and the one loop that runs their episodes."""
