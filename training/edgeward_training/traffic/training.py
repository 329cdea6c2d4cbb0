"""Training on captures, from scratch or by fine-tuning a bundle.

1. `make_examples` varies and mixes the captures, and meters them into labelled rows.
2. `tune` searches the network's settings, without one fold.
3. `CaptureModel` fits a network and exports it.
4. `choose_evidence` sets its alert threshold, and `judge` tests it on the fold held out.
5. The model is fitted again on all folds, and written as a bundle with a report.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from msgspec.structs import replace

from edgeward.base.errors import UserError
from edgeward.detect.scored_rows import SUSPECT
from edgeward.doctor.known_scores import write_known_scores
from edgeward.engine import Engine
from edgeward.events.classes import BENIGN
from edgeward.models.bundle import Bundle, Card
from edgeward.models.scorer import Graph, Scorer
from edgeward_training.baselines import boosted_trees
from edgeward_training.data.rows import Rows
from edgeward_training.export.bundling import load_network, write_bundle
from edgeward_training.export.checks import export
from edgeward_training.metrics import Predictions
from edgeward_training.networks.fitting import fit
from edgeward_training.networks.network import Network
from edgeward_training.networks.settings import Settings
from edgeward_training.options import Options
from edgeward_training.recipe import Recipe, load_recipe
from edgeward_training.report.figures import collect_figures
from edgeward_training.report.page import write_report
from edgeward_training.search.tuning import Tuned
from edgeward_training.traffic.evaluation import judge, tally
from edgeward_training.traffic.examples import Examples, is_validation, make_examples, read_lab_rows
from edgeward_training.traffic.features import CLASSES, INPUTS
from edgeward_training.traffic.manifest import FOLDS, Capture, read_captures

FINE_TUNING_STEPS = 600
OWN_SHARE = 0.3  # of the weight in fine-tuning; the lab's rows have the rest
# An alert needs one of these sums of log-odds.
EVIDENCE_CHOICES = (10.0, 14.0, 20.0, 30.0)
FALSE_ALARM_COST = 3  # in missed attacks; ordinary traffic comes back every day


def train_on_captures(options: Options) -> None:
    """What `train.py` does when `--data` names captures or their manifests."""
    for_flows = (options.selector, options.dialect, options.classes, options.binary)
    if any((*for_flows, options.with_ports, options.without, options.group_by)):
        raise UserError("options that choose features, classes or groups are for flow CSVs only")
    if options.folds not in (None, 0, FOLDS):
        raise UserError(f"captures are dealt into {FOLDS} folds; give --folds {FOLDS}")
    captures = read_captures(options.data)
    attacks = sum(capture.label != BENIGN for capture in captures)
    click.echo(f"{len(captures) - attacks} benign and {attacks} attack captures", err=True)
    options.out.mkdir(parents=True, exist_ok=True)
    if options.start:
        _fine_tune(options, options.start, captures)
    else:
        _from_scratch(options, captures)
    click.echo(f"Bundle: {options.out}\nReport: {options.out / 'report.html'}")


def _from_scratch(options: Options, captures: Sequence[Capture]) -> None:
    recipe = options.recipe(capture_recipe(options.model or "maxout"))
    labels = {capture.label for capture in captures if capture.teaches} - {"arp_spoofing"}
    if BENIGN not in labels or len(labels) < 2:
        raise UserError(
            "training needs benign and attack captures; to adapt a shipped model to your own "
            "traffic, add --from maxout"
        )
    classes = (*(name for name in CLASSES if name in labels), *sorted(labels - set(CLASSES)))
    examples = make_examples(captures, INPUTS, classes, options.seed, effort=0.5)
    # A fold can be held out if what remains still holds both kinds.
    folds = [
        fold
        for fold in np.unique(examples.fold).tolist()
        if len(np.unique(examples.y[examples.fold != fold] == 0)) == 2
    ][: options.folds or 1]
    first = folds[0] if folds else None
    tuned = options.tuned(recipe, examples.split(first), len(classes))
    settings = tuned.settings if tuned else recipe.network

    def fit_without(fold: int | None) -> CaptureModel:
        split = examples.split(fold)
        model = CaptureModel(settings, split, INPUTS, classes, options.seed, None, options.progress)
        choose_evidence(model, examples, fold)
        return model

    trials = {fold: fit_without(fold) for fold in folds}
    outcomes = [
        o for f, m in trials.items() for o in judge(m, [c for c in captures if c.fold == f])
    ]
    results = {"captures": tally(outcomes) | {"held_out_folds": folds}} if folds else {}
    model = fit_without(None)
    bundle = model.write(
        options.out, name=options.out.resolve().name, sources=credits_of(captures), results=results
    )
    training, validation = examples.split(first)
    if first is None:
        note, test = "Too few captures to hold any out: these figures are too good.", validation
    else:
        note = f"Tested on fold {first}; the bundle was then refitted on every fold. "
        note += _summary(results["captures"], "Held out")
        test = examples.rows(examples.fold == first)
    _report(options, bundle, model if first is None else trials[first], training, test, note, tuned)


def _fine_tune(options: Options, start: Bundle, captures: Sequence[Capture]) -> None:
    """Trains a bundle on, with the user's rows and a sample of the lab's."""
    before, card = Scorer(start), start.card
    Engine.check(before)
    lab_rows = read_lab_rows(card) if card.young_flows else None
    if lab_rows is None:
        raise UserError(f"{start.folder} was not trained on captures; fine-tune it on flow CSVs")
    if unknown := {c.label for c in captures if c.teaches} - {*card.classes, "arp_spoofing"}:
        raise UserError(
            f"{card.name} has no class {min(unknown)}; it has {', '.join(card.classes)}"
        )
    examples = make_examples(captures, card.features, card.classes, options.seed)
    held = np.arange(len(lab_rows)) % 8 == 0
    own = _own_rows(examples)
    split = (
        _with_lab_rows(own[0], lab_rows.take(~held)),
        _with_lab_rows(own[1], lab_rows.take(held)),
    )
    settings = options.recipe().network
    if "max_steps" not in dict(options.changes):
        settings = settings.changed(max_steps=FINE_TUNING_STEPS)
    model = CaptureModel(
        settings,
        split,
        card.features,
        card.classes,
        options.seed,
        load_network(start),
        options.progress,
    )
    model.card = replace(model.card, thresholds=card.thresholds)

    figures = tally(judge(model, captures))
    note = _summary(tally(judge(before, captures)), "Your captures before")
    note += " " + _summary(figures, "After training on them")
    results: dict[str, Any] = {"own_captures": figures}
    # Block mode wants a result on captures that were held out, and these were not. The parent's
    # holds as long as the new model is no noisier than it.
    ordinary = lab_rows.x[held & (lab_rows.y == 0)]
    noise = [(m.score(ordinary).probabilities[:, 0] < 1 - SUSPECT).mean() for m in (before, model)]
    if (
        "captures" in card.results
        and not figures["benign_alarmed"]
        and noise[1] <= noise[0] + 0.001
    ):
        results["captures"] = card.results["captures"] | {"measured_on": card.name}
    sources = (*card.sources, *credits_of(captures))
    bundle = model.write(
        options.out, name=options.out.resolve().name, sources=sources, results=results
    )
    _report(options, bundle, model, *split, note, None)


def capture_recipe(architecture: str) -> Recipe:
    return load_recipe(str(Path(__file__).parent / "recipes" / f"{architecture}.yaml"))


class CaptureModel(Graph):
    """A fitted network's int8 graph with its card, which is all that a detector needs."""

    def __init__(
        self,
        settings: Settings,
        split: tuple[Rows, Rows],
        features: Sequence[str],
        classes: Sequence[str],
        seed: int = 0,
        start: Network | None = None,
        progress: bool = False,
    ) -> None:
        self.fitted = fit(settings, *split, len(classes), seed=seed, start=start, progress=progress)
        self.exported = export(self.fitted.network, *split, seed=seed)
        super().__init__(self.exported.models["int8"])
        self.card = Card(
            name=settings.architecture,
            architecture=settings.architecture,
            features=tuple(features),
            dialect="corrected",
            young_flows=True,
            classes=tuple(classes),
            thresholds={"evidence": EVIDENCE_CHOICES[0]},
        )

    def write(self, folder: Path, **card: Any) -> Bundle:
        bundle = write_bundle(
            folder, self.fitted.network, self.exported, replace(self.card, **card)
        )
        write_known_scores(folder)
        return bundle


def set_evidence(model: Any, evidence: float) -> None:
    model.card = replace(model.card, thresholds=model.card.thresholds | {"evidence": evidence})


def choose_evidence(model: Any, examples: Examples, held_out: int | None) -> float:
    """Sets the lowest threshold with the cheapest mistakes on the validation captures."""
    captures = [c for c in examples.captures if is_validation(c) and (c.lab or c.fold != held_out)]
    mistakes = []
    for evidence in EVIDENCE_CHOICES:
        set_evidence(model, evidence)
        outcomes = judge(model, captures)
        wrong = [o for o in outcomes if bool(o.alerts) == (o.capture.label == BENIGN)]
        mistakes.append(sum(FALSE_ALARM_COST if o.alerts else 1 for o in wrong))
        if not any(o.alerts for o in wrong):  # a higher threshold could only miss more
            break
        # A capture that is silent now stays silent at a higher threshold.
        silent = [o for o in outcomes if not o.alerts]
        captures = [o.capture for o in outcomes if o.alerts]
        captures += [o.capture for o in silent if o.capture.label != BENIGN]
    best = EVIDENCE_CHOICES[int(np.argmin(mistakes))]
    set_evidence(model, best)
    return best


def credits_of(captures: Sequence[Capture]) -> tuple[str, ...]:
    """The sources that a card names."""
    own = sum(not capture.credit and not capture.lab for capture in captures)
    lab = sum(capture.lab for capture in captures)
    return (
        *sorted({capture.credit for capture in captures} - {""}, key=str.lower),
        *[f"{lab} recordings from Edgeward's lab"] * bool(lab),
        *[f"{own} captures with no source given"] * bool(own),
    )


def _own_rows(examples: Examples) -> tuple[Rows, Rows]:
    """Training and validation rows. No whole capture is held out: each was given for a reason."""
    held = np.arange(len(examples.y)) % 10 == 9
    return examples.rows(~held), examples.rows(held)


def _with_lab_rows(own: Rows, lab_rows: Rows) -> Rows:
    assert own.weight is not None
    weights = (
        own.weight * OWN_SHARE / max(own.weight.sum(), 1e-9),
        np.full(len(lab_rows), (1 - OWN_SHARE) / len(lab_rows), np.float32),
    )
    return Rows(np.vstack([own.x, lab_rows.x]), np.r_[own.y, lab_rows.y], np.concatenate(weights))


def _summary(figures: dict[str, Any], title: str) -> str:
    return (
        f"{title}: {figures['benign_alarmed']} of {figures['benign']} benign captures alarmed, "
        f"{figures['core_caught']} of {figures['core']} attacks caught."
    )


def _report(
    options: Options,
    bundle: Bundle,
    model: CaptureModel,
    training: Rows,
    test: Rows,
    note: str,
    tuned: Tuned | None,
) -> None:
    click.echo(note)
    int8, exact = (Graph(model.exported.models[p]).score(test.x)[0] for p in ("int8", "float"))
    trees = boosted_trees(training, test, len(bundle.card.classes), options.seed)
    predictions = Predictions(test.y, int8, exact, trees)
    rows = "Rows are snapshots of flows in varied copies of the captures, not alerts."
    figures = collect_figures(
        bundle,
        predictions,
        model.fitted,
        test.x,
        tuned=tuned,
        notes=[note, rows],
        config=options.config,
    )
    write_report(options.out, figures)
