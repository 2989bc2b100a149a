"""Spectral clustering: eigenvectors, the cuts made of them, and the fit that joins them."""
