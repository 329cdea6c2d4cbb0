"""`train.py --job names`: searches, measures on folds held out, refits, and writes the bundle."""

from collections import Counter
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from edgeward.base.errors import UserError
from edgeward.events.classes import BENIGN
from edgeward.models.bundle import Card
from edgeward.models.characters import FEATURES, SYMBOLS
from edgeward.models.scorer import Graph
from edgeward_training.data.paths import holds_captures
from edgeward_training.data.rows import Rows
from edgeward_training.export.bundling import load_network, write_bundle
from edgeward_training.export.checks import export
from edgeward_training.metrics import Predictions
from edgeward_training.names import evaluation
from edgeward_training.names.examples import make_examples
from edgeward_training.names.lists import FOLDS, NameLists, read_lists
from edgeward_training.networks.fitting import fit
from edgeward_training.networks.settings import Settings
from edgeward_training.options import Options
from edgeward_training.recipe import load_recipe
from edgeward_training.report.figures import collect_figures
from edgeward_training.report.page import write_report
from edgeward_training.traffic.manifest import Capture, read_captures

CARD = Card(
    name="names",
    job="names",
    architecture="dcnn",
    features=FEATURES,
    dialect="characters",
    classes=(BENIGN, "dga"),
)


class NameModel(Graph):
    """A fitted network's int8 graph."""

    def __init__(self, settings: Settings, split: tuple[Rows, Rows], options: Options) -> None:
        start = load_network(options.start) if options.start else None
        self.card = CARD
        self.fitted = fit(
            settings, *split, 2, seed=options.seed, start=start, progress=options.progress
        )
        self.exported = export(self.fitted.network, *split, seed=options.seed)
        super().__init__(self.exported.models["int8"])


def train(options: Options) -> None:
    """Captures among the data are only tested on."""
    if options.folds not in (None, FOLDS):
        raise UserError(f"families are dealt into {FOLDS} folds; give --folds {FOLDS}")
    recipe = options.recipe(load_recipe(str(Path(__file__).with_name("recipe.yaml"))))
    settings = recipe.network
    if settings.symbols != SYMBOLS or settings.preprocessing or settings.splits:
        raise UserError(
            f"a recipe for names needs symbols: {SYMBOLS}, and no preprocessing or splits"
        )
    captures = read_captures(filter(holds_captures, options.data))
    lists = read_lists([path for path in options.data if not holds_captures(path)])
    examples = make_examples(lists, options.seed)
    click.echo(
        f"{len(lists.ordinary):,} ordinary names, {len(lists.families)} families and"
        f" {len(lists.words):,} words; {lists.skipped:,} rows hold no domain name",
        err=True,
    )
    options.out.mkdir(parents=True, exist_ok=True)
    tuned = options.tuned(recipe, examples.split(0, options.seed), 2)
    settings = tuned.settings if tuned else recipe.network
    trials = [
        NameModel(settings, examples.split(fold, options.seed), options)
        for fold in range(options.folds or 1)
    ]
    results = measure(trials, lists, captures, options.seed)
    model = NameModel(settings, examples.split(None, options.seed), options)
    inherited = options.start.card.sources if options.start else ()
    sources = tuple(sorted({*lists.sources, *inherited}, key=str.lower))
    card = replace(CARD, sources=sources, results=results)
    bundle = write_bundle(options.out, model.fitted.network, model.exported, card)

    notes = evaluation.summary(results)
    if options.start:
        notes.append(f"{options.start.folder} may have been trained on what is held out here.")
    test = examples.rows.take(examples.fold == 0)
    int8, exact = (Graph(trials[0].exported.models[p]).score(test.x)[0] for p in ("int8", "float"))
    figures = collect_figures(
        *(bundle, Predictions(test.y, int8, exact), trials[0].fitted, test.x),
        tuned=tuned,
        notes=[*notes, "Rows are single names of the first fold, not flows or alerts."],
        config=options.config,
    )
    write_report(options.out, figures)
    click.echo(
        "\n".join([*notes, f"Bundle: {options.out}", f"Report: {options.out / 'report.html'}"])
    )


def measure(
    trials: list[NameModel], lists: NameLists, captures: list[Capture], seed: int
) -> dict[str, Any]:
    """Each model on the fold of its own number."""
    families: dict[str, Any] = {}
    ordinary: Counter[str] = Counter()
    outcomes: list[tuple[Capture, bool]] = []
    for fold, model in enumerate(trials):
        judge = evaluation.Judge(model)
        families |= evaluation.judge_families(judge, lists, fold, seed)
        ordinary.update(evaluation.judge_ordinary(judge, lists, fold, seed))
        outcomes += evaluation.judge_captures(judge, (c for c in captures if c.fold == fold))
    results = {"folds": len(trials), "families": families, "ordinary": dict(ordinary)}
    return results | ({"captures": evaluation.tally_captures(outcomes)} if outcomes else {})
