"""What is made from a character's card: facts, probes and their checks, guard metrics, and synthetic dialogues."""
