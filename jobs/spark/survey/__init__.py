"""Propose a config from the log itself."""
