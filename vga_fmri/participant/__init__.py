"""The participant level as plain functions: screen, count, pool, write."""
