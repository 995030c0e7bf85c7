"""The stages that generate replies and score them."""
