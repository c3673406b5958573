"""Fits the weights that the acceptance model starts from. docs/architecture.md has the method."""
