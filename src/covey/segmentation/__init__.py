"""Clusters the pixels of one picture."""
