"""The collaborators of `SpeculativeLlama`."""
