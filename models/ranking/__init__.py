"""Merge the models' proposals into one list a user."""
