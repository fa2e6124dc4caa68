"""The models of `train`: five workload files, and the texts and steps that they share."""
