"""What a study will take, worked out before it runs. Nothing here loads weights, or imports torch."""
