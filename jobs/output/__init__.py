"""The output folder: what is published, what is live, and what is kept."""
