"""The methods of Lumini and Nanni (2006), for windows of one length around a candidate site."""

from seqgrid.models.splice.hierarchy import SpliceHierarchy
from seqgrid.models.splice.linear import PcaSvm, RankSvm
from seqgrid.models.splice.neighbours import EditNearestNeighbour
from seqgrid.models.splice.subspace import Subspace
from seqgrid.models.splice.transforms import KarhunenLoeve, MahalanobisRanking, OrthonormalEncoder

__all__ = [
    "EditNearestNeighbour",
    "KarhunenLoeve",
    "MahalanobisRanking",
    "OrthonormalEncoder",
    "PcaSvm",
    "RankSvm",
    "SpliceHierarchy",
    "Subspace",
]
