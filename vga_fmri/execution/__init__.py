"""Where and how the work runs: processes, Slurm and publishing."""
