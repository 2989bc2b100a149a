"""Agglomerative clustering. A tree is a linkage matrix in SciPy's format."""
