"""Data in parts: several files, or more than memory holds."""
