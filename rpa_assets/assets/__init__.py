"""All that imports Dagster: assets, resources, the step, Pipes and the nightly job."""
