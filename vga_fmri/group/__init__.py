"""The group level: stored scores → designs → tests → results → findings."""
