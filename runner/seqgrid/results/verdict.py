"""Which model is best, whether it really beats the next, and all of that in words."""

from collections.abc import Iterator
from statistics import fmean

from seqgrid.results.counts import measure, merit, tally_name, tally_of
from seqgrid.results.intervals import Hits, accuracy_interval, difference_interval
from seqgrid.results.nbest import Row, final_keys, heading, missing_cells
from seqgrid.results.run import Entry, Run
from seqgrid.store.manifest import Setting

STRICTEST_FIRST = ("given", "group", "similarity", "sequence", "fragment")


def standings(run: Run) -> list[Entry]:
    """Entries of the strictest split, best first by their mean score on the subset that chooses cells."""
    entries = run.entries
    strictest = min((setting.split for _, setting in entries), key=STRICTEST_FIRST.index)
    order = {}
    for entry, searches in entries.items():
        merits = [
            max(merit(one, run.evaluate) for one in found.values())
            for found in map(run.searched, searches)
            if found
        ]
        if merits and entry[1].split == strictest:
            value, tie_break = map(fmean, zip(*merits, strict=True))
            learns = run.grid(searches[0]).kind != "prior"
            order[entry] = run.trial(searches[0]).has_test, value, learns, tie_break, str(entry)
    return sorted(order, key=order.__getitem__, reverse=True)


def best_cell(run: Run, entry: Entry) -> int:
    """The cell with the best mean score, among those that have finished the most repeats."""
    searches = run.entries[entry]
    found = [run.searched(search) for search in searches]

    def standing(cell: int) -> tuple[object, ...]:
        merits = [merit(results[cell], run.evaluate) for results in found if cell in results]
        return len(merits), *map(fmean, zip(*merits, strict=True)), run.grid(searches[0]).cells[cell].key

    return max(searches[0].cells, key=standing)


def comparison_table(run: Run, combine: str) -> Iterator[Row]:
    """The best model against each other model's best setting on the same test sequences."""
    ranked = [entry for entry in standings(run) if final_keys(run, run.entries[entry])]
    if not ranked:
        return
    best, seen = ranked[0], {ranked[0][0]}
    accuracy, hits = _on_test(run, best, combine)
    for rival in ranked[1:]:
        if rival[0] in seen or rival[1].train != best[1].train:
            continue
        seen.add(rival[0])
        rival_accuracy, rival_hits = _on_test(run, rival, combine)
        low, high = difference_interval(hits, rival_hits)
        yield heading(rival) | {
            "level": _level(run, rival[1]),
            "top1": rival_accuracy,
            "best": best[0],
            "best_ahead_by": accuracy - rival_accuracy,
            "ci_low": low,
            "ci_high": high,
            "verdict": "best is better"
            if low > 0
            else "best is worse"
            if high < 0
            else "no clear difference",
        }


def verdict(run: Run, combine: str | None = None) -> list[str]:
    """The answer in a sentence, then what qualifies it."""
    combine = combine or run.evaluate.combine
    ranked = standings(run)
    if not ranked:
        return ["There are no results yet."]
    best = ranked[0]
    searches = run.entries[best]
    grid = run.grid(searches[0])
    details = ", ".join(filter(None, [grid.describe(grid.cells[best_cell(run, best)]), describe(best[1])]))
    opening = f"The best model is {best[0]} ({details})"
    if final_keys(run, searches):
        sentences = [
            f"{opening}: {_accuracy(run, best, combine)}, and {_leak(run, best)}.",
            *_rival(run, combine),
        ]
    else:
        sentences = [f"{opening}; it has no test score{' yet' if run.trial(searches[0]).has_test else ''}."]
    if run.evaluate.select == "test-max":
        sentences.append("These figures are optimistic: cells were chosen on the test set.")
    if missing := sum(missing_cells(run, search) for search in run.manifest.searches):
        sentences.append(f"{missing:,} of the fits are missing, so this may change.")
    return sentences


def describe(setting: Setting) -> str:
    length, overlap, split, train = setting
    rows = f"{length}-letter fragments" if length else "whole sequences"
    share = f"{train:,} training rows" if isinstance(train, int) else f"{100 * train:.4g}% training"
    sides = "given test set" if split == "given" else f"split by {split}, {share}"
    return f"{rows}{f' overlapping {100 * overlap:.4g}%' if overlap else ''}, {sides}"


def _level(run: Run, setting: Setting) -> str:
    return run.evaluate.level if setting.length else "sequence"


def _on_test(run: Run, entry: Entry, combine: str) -> tuple[float, Hits]:
    keys, level = final_keys(run, run.entries[entry]), _level(run, entry[1])
    accuracy = fmean(measure(tally_of(run.results[key], "test", level, combine), "top1") for key in keys)
    return accuracy, Hits.read(run.folder, keys, "test", tally_name(level, combine, bool(entry[1].length)))


def _accuracy(run: Run, entry: Entry, combine: str) -> str:
    accuracy, hits = _on_test(run, entry, combine)
    low, high = accuracy_interval(hits)
    text = f"{accuracy:.1%} of test {_level(run, entry[1])}s are right (95% interval {low:.1%} to {high:.1%})"
    for rival, searches in run.entries.items():
        if run.grid(searches[0]).kind == "prior" and rival[1] == entry[1] and final_keys(run, searches):
            return f"{text}, against {_on_test(run, rival, combine)[0]:.1%} from class sizes alone"
    return text


def _leak(run: Run, entry: Entry) -> str:
    share = fmean(run.trial(search).leaks["similar"] for search in run.entries[entry])
    if not share:
        return "no test sequence has a copy or near copy in training"
    if entry[1].split == "fragment":
        return f"{share:.1%} of test sequences also have fragments in training, which inflates it"
    return f"{share:.1%} of test sequences have a copy or near copy in training"


def _rival(run: Run, combine: str) -> Iterator[str]:
    if row := next(comparison_table(run, combine), None):
        lead = f"{100 * row['best_ahead_by']:+.1f} points, 95% interval {100 * row['ci_low']:+.1f} to {100 * row['ci_high']:+.1f}"
        claim = (
            "It beats"
            if row["ci_low"] > 0
            else "It loses to"
            if row["ci_high"] < 0
            else "It does not clearly beat"
        )
        yield f"{claim} the next model, {row['model']}, on the test set ({lead})."
