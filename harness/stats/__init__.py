"""From samples to ratios, verdicts and gates. Pure functions."""
