"""What OUT_DIR holds: names, staged files, and the records of finished sets."""
