"""One run: its pipeline, its shards and its checkpoints."""
