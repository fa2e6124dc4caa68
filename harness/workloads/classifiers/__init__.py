"""The five models of the `train` workload, and the code that they share.

Each model is an ordinary workload file (see docs/workloads.md). `inputs` returns a batch of texts
followed by the initial weights. `SETUPS` has a function for each framework, which builds the model
from those arrays and returns a `steps.Training`. All the frameworks start from the same weights and
report them in the same layout, so that their losses and updates can be compared.
"""
