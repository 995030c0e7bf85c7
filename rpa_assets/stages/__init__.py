"""The kinds of stage. Nothing here imports Dagster, nor torch before a stage builds."""
