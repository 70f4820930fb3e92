"""What a run keeps on disk: the schema, a codec for each stored thing, and reading results back."""
