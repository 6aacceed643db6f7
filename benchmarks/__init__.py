"""Timings. Run them on a quiet machine."""
