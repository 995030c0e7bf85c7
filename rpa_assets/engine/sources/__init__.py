"""What a study names and does not contain: weights, data files and code. These can change behind their names."""
