"""Turns texts into vectors, by a pretrained model."""
