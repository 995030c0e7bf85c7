"""What follows from a character's card by rule: its facts, the probes that ask about them, and their checks."""
