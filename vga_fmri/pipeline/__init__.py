"""Nipype graphs. The steps themselves live in `participant`, `group` and `registration`."""

ANATOMY = "anatomy"  # the part of the work folder that is slow to make and small to keep
