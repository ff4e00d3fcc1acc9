"""Nipype workflows. The steps themselves live in `analysis` and `registration`."""
