"""From a study to its stages, and the checks before they run."""
