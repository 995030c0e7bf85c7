"""The stages that train a model, and the teacher that writes for them."""
