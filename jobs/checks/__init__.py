"""The gate: the input is checked before any work, and the tables before they are published."""
