"""The recommended model for windows of one length around a site."""

from seqgrid.models.site_boost.model import SiteBoost

__all__ = ["SiteBoost"]
