"""What `scan` needs to know of a site model, found from its training windows at export."""

from typing import Any

import numpy as np

from seqgrid.data import alphabet
from seqgrid.data.dataset import Dataset
from seqgrid.models.protocol import Model
from seqgrid.models.site_layout import ENDS, Site, find_sites

_COMMON_END = 0.005  # of a class's windows: minor introns, such as GC-AG, but not slips of annotation
_FEWEST_ENDS = 3
_FEWEST_TO_SHARE = 20  # fewer windows share letters by chance


def describe_sites(model: Model, dataset: Dataset) -> dict[str, Any] | None:
    """A JSON-able description, or None unless `dataset` holds windows of splice sites and of non-sites.

    - `width`: letters a window.
    - `shared`: a window with a dot wherever training windows differ.
    - `sites`: for each class of sites its `label`, its `type`, the letters before the intron's terminal
      dinucleotide (`position`), the dinucleotides seen there (`ends`), and the share of non-site
      windows that have one of those there too (`decoy_share`).
    - `background`: the labels of the non-sites.
    """
    # A model that answers alike for both strands, or for any shift, cannot place a site.
    if model.width_ != dataset.sequences.width or model.both_strands:
        return None
    windows, labels = dataset.sequences.matrix(), dataset.class_index
    sites = find_sites(windows, labels)
    background = sorted(set(range(len(dataset.classes))) - {site.label for site in sites})
    if not sites or not background:
        return None
    others = windows[np.isin(labels, background)]
    return {
        "width": windows.shape[1],
        "shared": _shared_letters(windows),
        "sites": [
            {"label": dataset.classes[site.label], **_describe(site, windows[labels == site.label], others)}
            for site in sites
        ],
        "background": [dataset.classes[label] for label in background],
    }


def _describe(site: Site, windows: np.ndarray, others: np.ndarray) -> dict[str, Any]:
    own, decoys = _count_ends(windows, site.position), _count_ends(others, site.position)
    common = max(_FEWEST_ENDS, _COMMON_END * len(windows))
    # Where no decoy has a dinucleotide, the model has learned to call every one of them a site.
    ends = {ENDS[site.type]} | {
        end for end in own if own[end] >= common and decoys.get(end, 0) >= _FEWEST_ENDS
    }
    return {
        "type": site.type,
        "position": site.position,
        "ends": sorted(ends),
        "decoy_share": max(1, sum(decoys.get(end, 0) for end in ends)) / len(others),
    }


def _count_ends(windows: np.ndarray, position: int) -> dict[str, int]:
    ends, counts = np.unique(windows[:, position : position + 2], axis=0, return_counts=True)
    return {
        alphabet.decode(end): int(count)
        for end, count in zip(ends, counts, strict=True)
        if end.max() < alphabet.BASES
    }


def _shared_letters(windows: np.ndarray) -> str:
    shared = (windows == windows[0]).all(axis=0) & (windows[0] < alphabet.BASES)
    shared &= len(windows) >= _FEWEST_TO_SHARE
    return "".join(
        letter if same else "." for letter, same in zip(alphabet.decode(windows[0]), shared, strict=True)
    )
