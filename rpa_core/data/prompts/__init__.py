"""From an item to chat messages, and from those to tokens."""
