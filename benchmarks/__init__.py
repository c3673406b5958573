"""Timings that a maintainer runs in a clone, on an idle machine."""
