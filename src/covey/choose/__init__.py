"""Choosing the method, k and eps, and judging the choice."""

from covey.choose.eps import EpsChoice, choose_eps
from covey.choose.k import KMeansSweep, MixtureSweep, kmeans_sweep, mixture_sweep

__all__ = [
    "EpsChoice",
    "KMeansSweep",
    "MixtureSweep",
    "choose_eps",
    "kmeans_sweep",
    "mixture_sweep",
]
