"""The recommenders and their shared parts. Arrays in, arrays out."""
