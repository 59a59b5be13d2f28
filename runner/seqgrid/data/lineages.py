"""Taxonomic lineages in the styles of QIIME, SILVA, RDP, SINTAX and their relatives."""

import re

RANKS = ("domain", "phylum", "class", "order", "family", "genus", "species")

_BY_LETTER = {rank[0]: rank for rank in RANKS} | {"k": "kingdom"}
_PREFIXED = re.compile(r"(?:^|(?<=[\s;|,=]))([dkpcofgs])__([^;|,\t]*)", re.IGNORECASE)
_SINTAX = re.compile(r"(?:^|(?<=[=,]))\s*([dkpcofgs]):([^,;\t]*)")
_SILVA_LEVEL = re.compile(r"^D_\d+__")
_CONFIDENCE = re.compile(r"\([\d.]+\)$")
_PLACEHOLDER = re.compile(
    r"(unclassified|unidentified|unassigned|unknown|uncultured|ambiguous)([ _].*)?|.*[ _]unclassified"
    r"|(.*[ _])?metagenome|incertae[ _]sedis|na|_*",
    re.IGNORECASE,
)


def parse(text: str) -> dict[str, str]:
    """The name at each rank that `text` fills. Empty where it is no lineage.

    >>> parse("k__Bacteria; g__Escherichia; s__coli")["species"]
    'Escherichia coli'
    >>> parse("Bacteria;Firmicutes;Bacilli;")["class"]
    'Bacilli'
    """
    names = {}
    for rank, name in _ranked(text):
        name = _CONFIDENCE.sub("", name.strip()).strip('"')
        if not _PLACEHOLDER.fullmatch(name):
            names[rank] = name
    # Greengenes gives the epithet alone, which many genera share.
    if "genus" in names and re.fullmatch("[a-z-]+", names.get("species", "")):
        names["species"] = f"{names['genus']} {names['species']}"
    if top := names.get("domain") or names.get("kingdom"):
        names = {"domain": top, "kingdom": top} | names
    return names


def is_lineage(text: str) -> bool:
    """Whether `text` is surely one: a plain label may hold a semicolon too."""
    return bool(parse(text)) and (text.count(";") > 1 or "__" in text or ":" in text)


def _ranked(text: str) -> list[tuple[str, str]]:
    tagged = _PREFIXED.findall(text) if "__" in text else _SINTAX.findall(text)
    if tagged:
        # GTDB follows the lineage with notes in brackets.
        return [(_BY_LETTER[letter.lower()], re.sub(r" \[\w+=.*", "", name)) for letter, name in tagged]
    if ";" not in text:
        return []
    parts = [part.strip() for part in text.rpartition("\t")[2].strip("; ").split(";")]
    parts[0] = parts[0].rpartition("=")[2]
    if {"rootrank", "domain"} & set(parts[1::2]):
        return [pair for pair in zip(parts[1::2], parts[::2], strict=False) if pair[0] in RANKS]
    if parts[0].lower() == "root":
        parts = parts[1:]
    # Without tags, only the place tells the rank, and extra levels (SILVA's eukaryotes) shift it.
    if not 2 <= len(parts) <= len(RANKS) or any("=" in part for part in parts):
        return []
    return list(zip(RANKS, (_SILVA_LEVEL.sub("", part) for part in parts), strict=False))
