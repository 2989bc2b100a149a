"""Fitted models: plain arrays that label rows, and that model files store."""
