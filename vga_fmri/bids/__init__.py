"""Finding inputs; naming and writing outputs."""
