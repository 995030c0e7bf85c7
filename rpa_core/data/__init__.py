"""From users' data to prompts: readers, splits, leak detection and rendering."""
