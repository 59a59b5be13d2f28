"""A least-squares SVM on codon usage, 4-mers and Markov likelihoods."""

from seqgrid.models.composition_svm.model import CompositionSvm

__all__ = ["CompositionSvm"]
