"""The stages that make dialogues, probes and rubrics from cards."""
