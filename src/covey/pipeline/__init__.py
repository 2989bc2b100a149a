"""The one way from data to clusters: read, preprocess, choose, fit, and label every row."""
