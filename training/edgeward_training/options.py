"""What `train.py` was asked to do."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from edgeward.base.errors import UserError
from edgeward.models.bundle import Bundle
from edgeward_training.networks.settings import Settings
from edgeward_training.recipe import Recipe, load_recipe
from edgeward_training.search.workers import Workers

if TYPE_CHECKING:
    from edgeward_training.data.flow_dataset import Grouping
    from edgeward_training.data.rows import Rows
    from edgeward_training.optimisers.algorithms import OptimiserName
    from edgeward_training.search.tuning import Tuned
    from edgeward_training.selection import SelectorName

FINE_TUNING_RATE = 0.2  # of the rate that the bundle was fitted with


@dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's options, parsed."""

    data: tuple[Path, ...]
    out: Path
    model: str | None = None
    recipe_name: str = "default"  # "default", "paper" or a YAML file
    start: Bundle | None = None  # --from
    searching: bool = True  # off with --search none
    optimiser: "OptimiserName | None" = None
    selector: "SelectorName | None" = None
    evaluations: int | None = None
    cost_weight: float | None = None
    changes: tuple[tuple[str, object], ...] = ()  # --set
    workers: Workers = Workers()  # noqa: RUF009
    seed: int = 0
    config: Path | None = None  # for the watts in the report
    progress: bool = True
    # For flow CSVs only.
    dialect: str | None = None
    per_class: int = 50_000
    classes: tuple[str, ...] = ()
    binary: bool = False
    with_ports: bool = False
    without: tuple[str, ...] = ()
    group_by: "Grouping | None" = None
    test_share: float = 0.2
    folds: int | None = None

    @property
    def journal(self) -> Path:
        return self.out / "search.jsonl"

    def recipe(self, default: Recipe | None = None) -> Recipe:
        """The recipe with every option applied. `default` stands in for the built-in default."""
        recipe = self._named_recipe(default)
        if self.model not in (None, recipe.network.architecture):
            origin = self.start.folder if self.start else self.recipe_name
            raise UserError(f"{origin} is a {recipe.network.architecture}, not a {self.model}")
        changes = dict(self.changes)
        network = recipe.network.changed(**changes)
        if self.start and network.shape() != recipe.network.shape():
            raise UserError("--set cannot change the shape of a network that is being fine-tuned")
        selection = replace(recipe.selection, method=self.selector or recipe.selection.method)
        search = recipe.search if self.searching else None
        asked = {
            name: value
            for name in ("optimiser", "evaluations", "cost_weight")
            if (value := getattr(self, name)) is not None
        }
        if search:
            # What the user set is not searched.
            space = {name: axis for name, axis in search.space.items() if name not in changes}
            search = replace(search, space=space, **asked) if space else None
        if asked and not search:
            raise UserError(
                "--search, --evaluations and --cost-weight need a search, and this run has none"
            )
        return Recipe(selection=selection, network=network, search=search)

    def tuned(self, recipe: Recipe, split: "tuple[Rows, Rows]", classes: int) -> "Tuned | None":
        """The outcome of the recipe's search, if it has one."""
        from edgeward_training.search.tuning import tune  # it loads torch, which --help need not

        if not recipe.search:
            return None
        return tune(
            *(recipe.network, recipe.search, *split, classes),
            seed=self.seed,
            journal=self.journal,
            workers=self.workers,
            progress=self.progress,
        )

    def _named_recipe(self, default: Recipe | None) -> Recipe:
        if self.start:
            if self.recipe_name != "default" or self.selector:
                raise UserError("--from keeps the bundle's recipe and features; use --set instead")
            settings = Settings().changed(**self.start.card.settings)
            rate = settings.learning_rate * FINE_TUNING_RATE
            return Recipe(network=settings.changed(learning_rate=rate))
        model = self.model or "maxout"
        if self.recipe_name == "default":
            return default or load_recipe(model)
        return load_recipe(f"{model}-paper" if self.recipe_name == "paper" else self.recipe_name)
