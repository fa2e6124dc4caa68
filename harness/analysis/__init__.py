"""What a run's figures mean. Everything here is a pure function of Results, for any view to use."""
