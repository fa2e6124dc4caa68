"""Users' own matrices, read from their files or arrays."""
