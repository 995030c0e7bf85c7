"""Reinforcement learning: one step, and the loop around it."""
