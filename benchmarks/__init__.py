"""Figures for the docs, each from one command."""
