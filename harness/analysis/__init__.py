"""What a run's figures mean. Pure functions of Results, shared by every view."""
