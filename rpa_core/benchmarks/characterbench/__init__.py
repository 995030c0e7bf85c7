"""CharacterBench: its reader, its judge prompts, and calibration against its human labels."""
