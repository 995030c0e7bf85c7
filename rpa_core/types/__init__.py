"""The vocabulary that every other package uses. Nothing here imports a machine-learning library."""
