"""A reference library: its file format, and the index of its mean features."""
