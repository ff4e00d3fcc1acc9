"""A simulated sleep study with known effects."""
