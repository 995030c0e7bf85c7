"""Training: SFT, DPO and the RL loop."""
