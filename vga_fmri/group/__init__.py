"""The group level as plain functions: cohort, tests, tables."""
