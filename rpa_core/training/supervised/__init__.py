"""SFT and DPO, through TRL's trainers."""
