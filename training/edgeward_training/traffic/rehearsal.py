"""A sample of the lab's rows, so that fine-tuning on one network does not erase the attacks."""

from pathlib import Path

import numpy as np

from edgeward.models.bundle import Card
from edgeward_training.rows import Rows
from edgeward_training.traffic.examples import EVERY_FOLD, Examples

FILE = Path(__file__).parent / "rehearsal.npz"
ROWS = 16_000
STEPS = 12  # stored values for each unit of log(1 + x), which fits every feature in a byte


def write_rehearsal(examples: Examples) -> None:
    """Only mixtures without any public capture are used."""
    rows = examples.rows(examples.fold == EVERY_FOLD)
    assert rows.weight is not None
    odds = rows.weight.astype(float) / rows.weight.astype(float).sum()
    chosen = np.sort(np.random.default_rng(0).choice(len(rows), ROWS, replace=False, p=odds))
    packed = (np.log1p(rows.x[chosen]) * STEPS).round().clip(0, 255).astype(np.uint8)
    labels = rows.y[chosen].astype(np.uint8)
    np.savez_compressed(
        FILE,
        columns=packed.T.copy(),
        y=labels,
        features=examples.features,
        classes=examples.classes,
    )


def read_rehearsal(card: Card) -> Rows | None:
    """In the card's order of features and classes; None if it has features that the rows lack."""
    with np.load(FILE, allow_pickle=False) as stored:
        features, classes = stored["features"].tolist(), stored["classes"].tolist()
        if not set(card.features) <= set(features):
            return None
        packed = stored["columns"][[features.index(name) for name in card.features]].T
        numbers = [card.classes.index(name) if name in card.classes else -1 for name in classes]
        y = np.array(numbers)[stored["y"]]
    x = np.expm1(packed / np.float32(STEPS)).astype(np.float32)
    # Flags must come back as exactly 1.
    return Rows(np.where(abs(x - 1) < 0.06, 1, x).astype(np.float32), y).take(y >= 0)
