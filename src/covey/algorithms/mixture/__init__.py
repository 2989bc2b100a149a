"""Gaussian mixtures: the model, EM, its starts, and the fit that joins them."""
