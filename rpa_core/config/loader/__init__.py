"""Reading users' YAML files, and reporting their mistakes by line."""
