"""The workspace on disk: its folders, its stages' folders, and safe writes."""
