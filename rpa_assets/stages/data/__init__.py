"""The stages that ingest and split data."""
