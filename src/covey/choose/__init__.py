"""Choosing the method, k and eps, and judging the choice."""

from covey.choose.eps import EpsChoice, choose_eps
from covey.choose.k import (
    KMeansSweep,
    MixtureSweep,
    WardSweep,
    kmeans_sweep,
    mixture_sweep,
    ward_sweep,
)

__all__ = [
    "EpsChoice",
    "KMeansSweep",
    "MixtureSweep",
    "WardSweep",
    "choose_eps",
    "kmeans_sweep",
    "mixture_sweep",
    "ward_sweep",
]
