"""Naive Bayes on the k-mers of both strands."""

from seqgrid.models.kmer_bayes.model import KmerBayes

__all__ = ["KmerBayes"]
