"""Finding and freeing the stages that nothing uses."""
