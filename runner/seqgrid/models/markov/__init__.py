"""Interpolated Markov chains, plain or three-periodic."""

from seqgrid.models.markov.model import Markov

__all__ = ["Markov"]
