"""ARCANE: a manager that writes rubrics, the agents around it, its training, and GDPVal."""
