"""Whether an output is right: references, bounds, probes and the causes of a mismatch."""
