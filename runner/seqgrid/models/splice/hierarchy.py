"""The paper's hierarchical multiclassifier."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from annotated_types import Ge
from scipy.special import log_softmax

from seqgrid.data.sequences import Sequences
from seqgrid.errors import DataError, UsageError, suggest
from seqgrid.models import family
from seqgrid.models.protocol import Arrays, Batch, Model, Scores, Shape, Training
from seqgrid.models.sharing import places_by
from seqgrid.models.site_layout import Site, check_junction, find_junction, find_sites, information
from seqgrid.models.splice.cascade import Verdict, greedy_order, phases
from seqgrid.models.splice.evidence import confidence, fit_sharpness
from seqgrid.models.splice.linear import Count, Penalty, TwoMostSvm
from seqgrid.models.splice.neighbours import EditNearestNeighbour
from seqgrid.models.splice.rules import AFTER, BEFORE, RULES, Rule
from seqgrid.models.splice.subspace import Subspace

Threshold = Annotated[float, Ge(0)]
STAGES = ("subspace", "edit", "pairs")  # in the paper's order; the last stage answers what they pass
ROLES = ("donor", "acceptor", "neither")
_RULE_ERROR = 0.05  # a rule that is wrong more often on held-out training rows is left out


class SpliceHierarchy(Model):
    """A subspace, a nearest neighbour and pairwise SVMs each answer the rows they are sure of.

    >>> windows, labels = ["AAGGTA", "CAGGTA", "CTCACC", "TTCATC"], ["site", "site", "other", "other"]
    >>> SpliceHierarchy(rules="none").fit(windows, labels).predict(["GAGGTA"]).tolist()
    ['site']
    """

    default_grid: ClassVar[Mapping[str, Sequence[Any]]] = {"t1": [0.1, 0.125, 0.15], "t2": [0.8, 1.0]}

    stages_: dict[str, Any]  # fitted models, which cells that were fitted together share
    roles_: np.ndarray  # the class of each of `ROLES`, or -1
    junction_: int
    rules_: np.ndarray  # which of `RULES` apply
    order_: np.ndarray  # places in `STAGES`
    sharpness_: np.ndarray  # for each phase but the last

    def __init__(
        self,
        t1: Threshold = 0.125,
        t2: Threshold = 1.0,
        t3: Threshold = 0.35,
        C: Penalty = 0.1,
        axes: Count = 2,
        features: Count = 100,
        components: Count = 50,
        reach: Count = 5,
        rules: Literal["checked", "printed", "none"] = "checked",
        order: Literal["paper", "greedy"] = "paper",
        last: Literal["rank-svm", "pca-svm", "site-boost"] = "rank-svm",
        junction: Annotated[int, Ge(0)] | None = None,
        donor: str | None = None,
        acceptor: str | None = None,
        neither: str | None = None,
    ) -> None:
        self.t1, self.t2, self.t3 = t1, t2, t3
        self.C, self.axes, self.features, self.components, self.reach = C, axes, features, components, reach
        self.rules, self.order, self.last = rules, order, last
        self.junction, self.donor, self.acceptor, self.neither = junction, donor, acceptor, neither

    def check(self, classes: Sequence[str], width: int | None) -> None:
        names, named = list(map(str, classes)), self._named_roles()
        for role, name in named.items():
            if name not in names:
                raise DataError(f"No row has the label {name!r}, given as {role}. {suggest(name, names)}")
        if len(set(named.values())) < len(named):
            raise UsageError("donor, acceptor and neither must name different labels.")
        check_junction(self.junction, width)
        if width is not None and self.rules != "none":
            _check_room(self.junction, width)

    @classmethod
    def plan(cls, cells: Sequence[Self], shape: Shape) -> list[Batch]:
        batches = []
        for places in places_by((cell.C, cell.features, cell.components) for cell in cells).values():
            stages = {_key(stage): stage for place in places for stage in cells[place]._stages().values()}
            seconds, memory = zip(*(stage._cost(shape) for stage in stages.values()), strict=True)
            own = len(places) * (3e-3 + 2e-6 * (shape.class_rows.sum() + shape.scored_rows))
            batches.append(Batch(tuple(places), float(sum(seconds) + own), max(memory)))
        return batches

    def to_arrays(self) -> Arrays:
        arrays = {name: array for name, array in super().to_arrays().items() if name != "stages_"}
        for name, stage in self.stages_.items():
            arrays |= {f"{name}.{key}": array for key, array in stage.to_arrays().items()}
        return arrays

    def load_arrays(self, arrays: Arrays) -> Self:
        parts: dict[str, Arrays] = defaultdict(dict)
        for name, array in arrays.items():
            owner, _, key = name.rpartition(".")
            parts[owner][key] = array
        self.stages_ = {name: stage.load_arrays(parts[name]) for name, stage in self._stages().items()}
        return super().load_arrays(parts[""])

    def _stages(self) -> dict[str, Any]:
        last = family(self.last)()
        if self.last != "site-boost":
            last.set_params(**{name: getattr(self, name) for name in last.get_params()})
        return {
            "subspace": Subspace(self.axes, self.features),
            "edit": EditNearestNeighbour(self.reach, self.junction),
            "pairs": TwoMostSvm(self.C, self.components, self.features),
            "last": last,
        }

    @classmethod
    def _fit_cells(cls, cells: Sequence[Self], training: Training, pieces: Sequence[Arrays]) -> None:
        windows, labels = training.rows.matrix(), training.labels
        sites, centre = find_sites(windows, labels), find_junction(windows, labels)
        consensus = information(windows, labels).sum(axis=1)
        for cell in cells:
            cell._assign_roles(sites, centre, consensus)
        shared: dict[str, Model] = {}
        for cell in cells:
            cell.stages_ = {name: shared.setdefault(_key(one), one) for name, one in cell._stages().items()}
        for stage in shared.values():
            stage.fit_cells([stage], training)
        for cell in cells:
            cell._arrange(windows, labels, {name: cell.stages_[name].held_out for name in STAGES})

    def _named_roles(self) -> dict[str, str]:
        return {role: str(getattr(self, role)) for role in ROLES if getattr(self, role) is not None}

    def _assign_roles(self, sites: list[Site], centre: int, consensus: np.ndarray) -> None:
        """Take roles and junction from the parameters, and from the data where those are silent."""
        names = list(map(str, self.classes_))
        roles = {role: names.index(name) for role, name in self._named_roles().items()}
        for site in sites:
            if site.label not in roles.values():
                roles.setdefault(site.type, site.label)
        has_site = bool(roles.keys() - {"neither"})
        if self.junction is None and has_site and not sites:
            raise DataError("No class has a GT or AG in one place. Set junction to the letters before it.")
        if self.rules == "printed" and not has_site:
            raise DataError("The printed rules need a donor or acceptor class. Name it, and set junction.")
        # The class with the least consensus is the one that a shift leaves as it is.
        if others := [label for label in np.argsort(consensus).tolist() if label not in roles.values()]:
            roles.setdefault("neither", others[0])
        self.roles_ = np.array([roles.get(role, -1) for role in ROLES])
        self.junction_ = centre if self.junction is None else self.junction
        if self.rules == "printed":
            _check_room(self.junction_, self.width_)
            self.rules_ = np.array([rule.printed for rule in RULES])
        else:
            fitting = [rule.pattern.fits(self.junction_, self.width_) for rule in RULES]
            self.rules_ = np.array(fitting) & (has_site and self.rules == "checked")

    def _arrange(self, windows: np.ndarray, labels: np.ndarray, held_out: Arrays) -> None:
        """Choose rules, order and calibration from evidence on training rows that the stages did not see."""
        if self.rules == "checked":
            for place in np.flatnonzero(self.rules_):
                self.rules_[place] = self._holds(RULES[place], windows, labels, held_out)
        verdicts = self._verdicts(windows, held_out)
        self.order_ = np.array(greedy_order(verdicts, labels) if self.order == "greedy" else range(3))
        verdicts = [verdicts[stage] for stage in self.order_]
        phase = phases(verdicts)
        self.sharpness_ = np.array(
            [fit_sharpness(v.evidence[phase == at], labels[phase == at]) for at, v in enumerate(verdicts)]
        )

    def _holds(self, rule: Rule, windows: np.ndarray, labels: np.ndarray, held_out: Arrays) -> bool:
        if rule.effect == "veto":
            return True  # it only hands a row to a better classifier
        rows = self._subjects(rule, windows, held_out[rule.stage])
        others = (labels[rows] != self._label(rule.role)).sum()
        if rule.effect == "bar":
            return 2 * others > rows.sum()  # most of the answers that it overrules were wrong
        return (others + 1) / (rows.sum() + 2) <= _RULE_ERROR

    def _label(self, role: str) -> int:
        return int(self.roles_[ROLES.index(role)])

    def _rules(self, *effects: str) -> list[Rule]:
        return [rule for rule in compress(RULES, self.rules_) if rule.effect in effects]

    def _subjects(self, rule: Rule, windows: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """A mask of the rows that `rule` acts on."""
        first, second = np.argsort(-evidence, axis=1, kind="stable")[:, :2].T
        label = self._label(rule.role)
        rows = (first == label) | ((second == label) & (rule.effect == "force"))
        if rule.rival:
            rows &= second == self._label(rule.rival)
        if rule.effect == "admit":
            rows &= confidence(evidence) < rule.share * getattr(self, rule.limit)
        rows[rows] = rule.pattern.matches(windows[rows], self.junction_)
        return rows

    def _verdicts(self, windows: np.ndarray, evidence: Arrays) -> list[Verdict]:
        answers = {
            "subspace": confidence(evidence["subspace"]) > self.t1,
            "edit": (evidence["edit"].argmax(axis=1) == self._label("neither"))
            & (confidence(evidence["edit"]) > 0),
            "pairs": confidence(evidence["pairs"]) > self.t2,
        }
        verdicts = {stage: Verdict(evidence[stage].copy(), answers[stage]) for stage in STAGES}
        for rule in self._rules("veto", "admit", "force"):
            verdict = verdicts[rule.stage]
            rows = self._subjects(rule, windows, evidence[rule.stage])
            verdict.answers[rows] = rule.effect != "veto"
            if rule.effect == "force":
                verdict.evidence[rows, self._label(rule.role)] = verdict.evidence[rows].max(axis=1) + 1e-3
        return list(verdicts.values())

    @classmethod
    def _score_cells(cls, cells: Sequence[Self], rows: Sequences) -> Iterator[Scores]:
        windows = rows.matrix()
        weighing = {id(cell.stages_[name]): cell.stages_[name] for cell in cells for name in STAGES}
        evidence = {key: stage.evidence(windows) for key, stage in weighing.items()}
        last = {id(cell.stages_["last"]): cell.stages_["last"] for cell in cells}
        last_scores = {key: stage.predict_log_proba(rows) for key, stage in last.items()}
        for cell in cells:
            verdicts = cell._verdicts(windows, {name: evidence[id(cell.stages_[name])] for name in STAGES})
            verdicts = [verdicts[stage] for stage in cell.order_]
            phase, log_proba = phases(verdicts), last_scores[id(cell.stages_["last"])].copy()
            for at, (verdict, sharpness) in enumerate(zip(verdicts, cell.sharpness_, strict=True)):
                log_proba[phase == at] = log_softmax(sharpness * verdict.evidence[phase == at], axis=1)
            for rule in cell._rules("bar"):
                barred = rule.pattern.matches(windows, cell.junction_)
                log_proba[barred, cell._label(rule.role)] = log_proba[barred].min(axis=1) - 1
            yield Scores(log_softmax(log_proba, axis=1), (phase + 1).astype(np.uint8))


def _key(stage: Model) -> str:
    return f"{type(stage).__name__}{stage.get_params()}"


def _check_room(junction: int | None, width: int) -> None:
    before = BEFORE if junction is None else junction
    if before < BEFORE or width - before < AFTER:
        place = "" if junction is None else f", with the junction after letter {junction},"
        raise DataError(
            f"Windows of {width} letters{place} are too short for the rules, which read {BEFORE} letters "
            f'before the junction and {AFTER} after it. Use longer windows, or set rules = "none".'
        )
