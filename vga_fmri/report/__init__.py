"""Figures and HTML pages that need no network."""
