"""Rewards: the built-in verifiable ones, rubrics as rewards, and those that users write."""
