"""A whole study: its sections put together, checked against the registries, and loaded from YAML."""
