"""GDPVal's tasks, and the rubrics that are published for them."""
