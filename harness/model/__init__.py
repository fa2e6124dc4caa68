"""What a run records, and how that is stored."""
