"""Plans of runs: which models train on which rows, for how long, and at what cost."""
