"""Running a plan: workers, trials, rounds and the folder that a run writes to."""
