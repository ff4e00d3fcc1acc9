"""The method, step by step, as plain functions that the workflows call."""
