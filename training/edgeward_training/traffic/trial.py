"""`make detection` and `make models`: each network over five folds, then refitted on everything."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from edgeward.models.bundle import BENIGN, SHIPPED
from edgeward_training.command import PATH, jobs_option, run
from edgeward_training.search.tuning import tune
from edgeward_training.traffic.examples import Examples, make_examples
from edgeward_training.traffic.household import among, household
from edgeward_training.traffic.inputs import CLASSES, INPUTS
from edgeward_training.traffic.learning import (
    Learned,
    capture_recipe,
    choose_evidence,
    credits_of,
    set_evidence,
)
from edgeward_training.traffic.manifest import FOLDS, Capture, read_manifest
from edgeward_training.traffic.rehearsal import write_rehearsal
from edgeward_training.traffic.scoring import Outcome, alerts_in, judge, tally
from edgeward_training.traffic.variation import behind_one_address, over_ipv6

REFITTED = "These are the folds' results. This bundle was then refitted on every fold."


@dataclass
class Material:
    public: list[Capture]
    fresh: list[Capture]
    examples: Examples


_material: list[Material] = []  # forked workers inherit it, which spares them a gigabyte's copy


def _search(name: str) -> Any:
    """Once for each network, and scored on the lab's rows alone, so that no fold is tested on."""
    recipe, examples = capture_recipe(name), _material[0].examples
    assert recipe.search
    return tune(recipe.network, recipe.search, *examples.lab_split(), len(CLASSES)).settings


def _fold(settings: Any, fold: int) -> dict[str, Any]:
    material = _material[0]
    model = Learned(settings, material.examples.split(fold), INPUTS, CLASSES)
    evidence = choose_evidence(model, material.examples, fold)
    held = [capture for capture in material.public if capture.fold == fold]
    figures = tally(judge(model, held))
    if settings.architecture == SHIPPED[0]:
        rng = np.random.default_rng(fold)
        benign = [c for c in held if c.label == BENIGN and len(c.packets)]
        figures["core_caught_in_traffic"] = sum(
            bool(Outcome(c, alerts_in(model, [among(c, benign, rng)])).catches)
            for c in held
            if c.tier == "core"
        )
        day = household(benign, [c for c in material.fresh if c.label == BENIGN], rng)
        for view, see in (("lan", np.asarray), ("nat", behind_one_address), ("ipv6", over_ipv6)):
            figures[f"false_alerts_in_5_days_{view}"] = len(alerts_in(model, [see(day)]))
    return {"evidence": evidence, "figures": figures}


def _ship(settings: Any, folder: Path, evidence: float, figures: dict[str, Any]) -> None:
    examples = _material[0].examples
    everything = examples.rows(np.ones(len(examples.y), np.bool_))
    model = Learned(settings, (everything, examples.split(None)[1]), INPUTS, CLASSES)
    set_evidence(model, evidence)
    results = {"captures": figures | {"note": REFITTED}}
    model.write(folder, sources=credits_of(examples.captures), results=results)


@click.command(help=__doc__)
@click.option("--captures", type=PATH, default="../shared/captures/manifest.csv")
@click.option("--lab", type=PATH, default="runs/lab/manifest.csv")
@click.option("--fresh", type=PATH, default="runs/lab-fresh/manifest.csv")
@click.option("--ship", type=PATH, help="Write the refitted bundles into this folder.")
@jobs_option
def trial(captures: Path, lab: Path, fresh: Path, ship: Path | None, jobs: int) -> None:
    public = read_manifest(captures)
    recorded = [replace(capture, lab=True) for capture in read_manifest(lab)]
    examples = make_examples(public + recorded, INPUTS, CLASSES)
    _material.append(Material(public, read_manifest(fresh), examples))
    if ship:
        write_rehearsal(examples)
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork")) as pool:
        refits = []
        for name, settings in zip(SHIPPED, pool.map(_search, SHIPPED), strict=True):
            folds = list(pool.map(_fold, [settings] * FOLDS, range(FOLDS)))
            figures = {key: sum(f["figures"][key] for f in folds) for key in folds[0]["figures"]}
            evidence = float(np.median([fold["evidence"] for fold in folds]))
            click.echo(f"{name} (evidence threshold {evidence:g})")
            click.echo("\n".join(f"  {key:<32}{value:>5}" for key, value in figures.items()))
            if ship:
                refits.append(pool.submit(_ship, settings, ship / name, evidence, figures))
        for refit in refits:
            refit.result()


if __name__ == "__main__":
    run(trial)
