"""Corpora to draft from: readers -> vocabulary -> builder -> index file -> `Corpora`."""
