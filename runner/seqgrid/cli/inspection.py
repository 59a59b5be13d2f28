"""What `seqgrid inspect` prints."""

import json
from dataclasses import asdict

from seqgrid.data.fields import listed
from seqgrid.data.summary import Summary
from seqgrid.results.text import terminal_safe

_CLASSES_SHOWN = 30


def summary_json(summary: Summary) -> str:
    return json.dumps(asdict(summary), indent=2)


def summary_text(summary: Summary) -> str:
    shortest, middle, longest = summary.lengths.values()
    facts = {
        "Sequences": f"{summary.sequences:,}" + (f" in {summary.files:,} files" if summary.files > 1 else ""),
        "Bases": f"{summary.bases:,} ({summary.gc:.1%} GC)",
        "Length": f"{shortest:,}" + (f" to {longest:,}, median {middle:,}" if shortest < longest else ""),
        "Ambiguous": f"{summary.ambiguous_bases:,} bases in {summary.ambiguous_sequences:,} sequences",
        "Duplicates": f"{summary.duplicates:,} (exact copies, on either strand)",
    }
    if summary.groups:
        facts["Groups"] = f"{summary.groups:,}"
    if summary.label:
        facts["Conflicts"] = f"{len(summary.conflicts):,} (copies with different labels)"
        for conflict in summary.conflicts[:1]:
            facts["Conflicts"] += f", such as {listed(conflict['ids'])} ({listed(conflict['labels'])})"
        facts["Too small"] = f"{len(summary.too_small):,} (classes that cannot be tested)"
        if summary.too_small:
            facts["Too small"] += f": {listed(summary.too_small)}"
        facts["Classes"] = f"{len(summary.classes):,}, by {summary.label!r}"
    lines = [f"{name:<12}{fact}" for name, fact in facts.items()]
    lines += [f"{count:>10,}  {name}" for name, count in list(summary.classes.items())[:_CLASSES_SHOWN]]
    if len(summary.classes) > _CLASSES_SHOWN:
        lines.append(f"{'':<12}and {len(summary.classes) - _CLASSES_SHOWN:,} more; --json lists them all")
    if summary.notes:
        lines += ["", *summary.notes]
    return "\n".join(map(terminal_safe, lines))
