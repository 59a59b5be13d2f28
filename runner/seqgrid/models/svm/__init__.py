"""The RBF SVM of Liu (2019), solved for a whole grid at once. docs/svm.md describes the method."""

from seqgrid.models.svm.estimator import RbfSvm

__all__ = ["RbfSvm"]
