"""The steps that the networks of channels and of hours share: search, folds, refit and bundle."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
from msgspec.structs import replace

from edgeward.base.errors import UserError
from edgeward.models.bundle import Card
from edgeward.models.scorer import Graph
from edgeward_training.channels.examples import Examples
from edgeward_training.data.rows import Rows
from edgeward_training.export.bundling import load_network, write_bundle
from edgeward_training.export.checks import export
from edgeward_training.metrics import Predictions
from edgeward_training.networks.fitting import fit
from edgeward_training.networks.settings import Settings
from edgeward_training.options import Options
from edgeward_training.recipe import load_recipe
from edgeward_training.report.figures import collect_figures
from edgeward_training.report.page import write_report
from edgeward_training.traffic.manifest import FOLDS, Capture, read_captures
from edgeward_training.traffic.training import credits_of


class Job(NamedTuple):
    card: Card
    recipe: Path
    examples: Callable[[Sequence[Capture], int], Examples]
    thresholds: Callable[[Graph, Rows], dict[str, float]]  # from the validation rows
    # Takes a model for each fold that was held out, and gives figures and sentences about them.
    measure: Callable[[Sequence["JobModel"], Sequence[Capture], Examples], dict[str, Any]]


class JobModel(Graph):
    """A fitted network's int8 graph, with its card."""

    def __init__(
        self, job: Job, settings: Settings, split: tuple[Rows, Rows], options: Options
    ) -> None:
        start = load_network(options.start) if options.start else None
        self.fitted = fit(
            settings, *split, 2, seed=options.seed, start=start, progress=options.progress
        )
        # The classes overlap by design, so rounding tips some rows that lie near even odds.
        self.exported = export(self.fitted.network, *split, seed=options.seed, strict=False)
        super().__init__(self.exported.models["int8"])
        self.card = replace(job.card, thresholds=job.thresholds(self, split[1]))


def train_job(job: Job, options: Options) -> None:
    if options.folds not in (None, FOLDS):
        raise UserError(f"captures are dealt into {FOLDS} folds; give --folds {FOLDS}")
    recipe = options.recipe(load_recipe(str(job.recipe)))
    captures = read_captures(options.data)
    examples = job.examples(captures, options.seed)
    click.echo(f"{len(captures)} captures; {len(examples.rows):,} examples in all", err=True)
    options.out.mkdir(parents=True, exist_ok=True)
    tuned = options.tuned(recipe, examples.split(0), 2)
    settings = tuned.settings if tuned else recipe.network
    trials = [
        JobModel(job, settings, examples.split(fold), options) for fold in range(options.folds or 0)
    ]
    results = job.measure(trials, captures, examples) if trials else {}
    training, validation = examples.split(None)
    model = JobModel(job, settings, (training, validation), options)
    inherited = options.start.card.sources if options.start else ()
    sources = tuple(dict.fromkeys((*inherited, *credits_of(list(dict.fromkeys(examples.sources))))))
    card = replace(model.card, sources=sources, results=results)
    bundle = write_bundle(options.out, model.fitted.network, model.exported, card)

    notes = [f"{name}: {value}" for name, value in results.items()]
    int8, exact = (
        Graph(model.exported.models[p]).score(validation.x)[0] for p in ("int8", "float")
    )
    figures = collect_figures(
        *(bundle, Predictions(validation.y, int8, exact), model.fitted, validation.x),
        tuned=tuned,
        notes=[*notes, "Rows are made-up validation examples whose classes overlap, not alerts."],
        config=options.config,
    )
    write_report(options.out, figures)
    click.echo("\n".join([*notes, f"Bundle: {options.out}\nReport: {options.out / 'report.html'}"]))
