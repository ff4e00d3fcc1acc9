"""What the command does, for Python: runs in memory, and the results in an OUT_DIR."""
