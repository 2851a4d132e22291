"""Nightly recommendations from interaction logs."""
