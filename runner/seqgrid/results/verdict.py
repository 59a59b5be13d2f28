"""Which model is best, whether it really beats the next, and all of that in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from seqgrid.results.counts import measure, tally_name, tally_of
from seqgrid.results.intervals import Hits, accuracy_interval, difference_interval
from seqgrid.results.nbest import Row, final_keys, heading, missing_cells
from seqgrid.results.run import Entry, Run
from seqgrid.results.text import describe, percent

STRICTEST_FIRST = ("given", "group", "similarity", "sequence", "fragment")


@dataclass(frozen=True)
class TestScore:
    """An entry's top-1 accuracy, with what it takes to judge it."""

    level: str
    top1: float
    ci_low: float
    ci_high: float
    prior: float | None
    leak: float  # the share of test sequences with a copy or near copy in training


def ranking(run: Run) -> list[Entry]:
    """Entries with results: strictest split first, then best first on the subset that chooses cells."""
    order = {}
    for entry, searches in run.entries.items():
        if merits := [max(found.values()) for found in map(run.merits, searches) if found]:
            value, tie_break = map(fmean, zip(*merits, strict=True))
            strictness = -STRICTEST_FIRST.index(entry[1].split)
            learns = run.grid(searches[0]).kind != "prior"
            order[entry] = strictness, run.trial(searches[0]).has_test, value, learns, tie_break, str(entry)
    return sorted(order, key=order.__getitem__, reverse=True)


def standings(run: Run) -> list[Entry]:
    """The ranking within the run's strictest split."""
    strictest = min((setting.split for _, setting in run.entries), key=STRICTEST_FIRST.index)
    return [entry for entry in ranking(run) if entry[1].split == strictest]


def score_on_test(run: Run, entry: Entry) -> TestScore | None:
    searches, combine = run.entries[entry], run.evaluate.combine
    if not final_keys(run, searches):
        return None
    accuracy, hits = _on_test(run, entry, combine)
    priors = (
        _on_test(run, rival, combine)[0]
        for rival, its in run.entries.items()
        if rival[1] == entry[1] and run.grid(its[0]).kind == "prior" and final_keys(run, its)
    )
    leak = fmean(run.trial(search).leaks["similar"] for search in searches)
    return TestScore(_level(run, entry), accuracy, *accuracy_interval(hits), next(priors, None), leak)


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
            "level": _level(run, rival),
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


def verdict(run: Run) -> list[str]:
    """The answer in a sentence, then what qualifies it."""
    ranked = standings(run)
    if not ranked:
        return ["There are no results yet."]
    best = ranked[0]
    search = run.entries[best][0]
    details = ", ".join(filter(None, [run.grid(search).describe(run.best_cell(best)), describe(best[1])]))
    opening = f"The best model is {best[0]} ({details})"
    if score := score_on_test(run, best):
        sentences = [
            f"{opening}: {_accuracy(score)}, and {_leak(score, best[1].split)}.",
            *_rival(run),
            *_untested(run, best),
        ]
    else:
        sentences = [f"{opening}; it has no test score{' yet' if run.trial(search).has_test else ''}."]
    if run.evaluate.select == "test-max":
        sentences.append("These figures are optimistic: cells were chosen on the test set.")
    if missing := sum(missing_cells(run, search) for search in run.manifest.searches):
        sentences.append(
            f"This may change: {missing:,} of the fits {'is' if missing == 1 else 'are'} missing."
        )
    return sentences


def _level(run: Run, entry: Entry) -> str:
    return run.evaluate.level if entry[1].length else "sequence"


def _on_test(run: Run, entry: Entry, combine: str) -> tuple[float, Hits]:
    keys, level = final_keys(run, run.entries[entry]), _level(run, entry)
    accuracy = fmean(measure(tally_of(run.results[key], "test", level, combine), "top1") for key in keys)
    return accuracy, Hits.read(run.folder, keys, "test", tally_name(level, combine, bool(entry[1].length)))


def _accuracy(score: TestScore) -> str:
    interval = f"95% interval {score.ci_low:.1%} to {score.ci_high:.1%}"
    prior = "" if score.prior is None else f", against {score.prior:.1%} from class sizes alone"
    return f"{score.top1:.1%} of test {score.level}s are right ({interval}){prior}"


def _leak(score: TestScore, split: str) -> str:
    if not score.leak:
        return "no test sequence has a copy or near copy in training"
    if split == "fragment":
        return f"{percent(score.leak)} of test sequences also have fragments in training, which inflates it"
    return f"{percent(score.leak)} of test sequences have a copy or near copy in training"


def _untested(run: Run, entry: Entry) -> Iterator[str]:
    classes = len(run.manifest.data.classes)
    if never := len(set.intersection(*(set(run.trial(search).untested) for search in run.entries[entry]))):
        tested = classes - never
        guess = percent(1 / tested)
        yield f"The test set has {tested:,} of the {classes:,} classes, and a guess among those gets {guess}."


def _rival(run: Run) -> Iterator[str]:
    if row := next(comparison_table(run, run.evaluate.combine), None):
        lead, low, high = (100 * row[name] for name in ("best_ahead_by", "ci_low", "ci_high"))
        claim = "It beats" if low > 0 else "It loses to" if high < 0 else "It does not clearly beat"
        yield (
            f"{claim} the next model, {row['model']}, on the test set"
            f" ({lead:+z.1f} points, 95% interval {low:+z.1f} to {high:+z.1f})."
        )
