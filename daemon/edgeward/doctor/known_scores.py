"""The self-test: known packets must give, on this CPU, the scores that they gave in training."""

from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgeward.base.errors import UserError
from edgeward.base.stored import Versioned, read_stored
from edgeward.detect.settings import DetectionSettings
from edgeward.doctor.traffic import known_traffic
from edgeward.engine import Engine
from edgeward.models.bundle import MODEL_FILES, Bundle, Card, damaged, load_bundle
from edgeward.models.scorer import Scorer, Scores

FILE = "known_scores.json"
FORMAT_VERSION = 1
# The most that the scores of a flow may differ, on average and for nine flows in ten. CPUs round
# int8 sums differently, which can move a flow at a boundary far; a broken kernel moves them all.
TOLERANCE = {"float": (0.002, 0.005), "int8": (0.03, 0.10)}


class KnownScores(Versioned, kw_only=True):
    checksums: dict[str, str]  # of the model files that gave these scores
    feature_means: list[float]  # tells a fault in the flow meter from one in the model
    per_mille: dict[str, list[list[int]]]  # by precision, flow and class


class _Recorder:
    """Stands where the model does, and keeps what the detector gives it."""

    def __init__(self, card: Card) -> None:
        self.card = card
        self.rows: list[NDArray[np.float32]] = []

    def score(self, raw: NDArray[np.float32]) -> Scores:
        self.rows.append(raw.copy())
        benign = np.eye(1, len(self.card.classes), dtype=np.float32)
        return Scores(benign.repeat(len(raw), axis=0), None)


def known_rows(card: Card) -> NDArray[np.float32]:
    recorder = _Recorder(card)
    detector = Engine(recorder, DetectionSettings(max_flows=1024), screened=False)
    for batch in known_traffic():
        detector.feed(batch)
    detector.finish()
    return np.concatenate(recorder.rows)


def write_known_scores(folder: Path) -> None:
    """Call it whenever a bundle's model, or the meaning of a feature, has changed."""
    bundle = load_bundle(Path(folder))
    rows = known_rows(bundle.card)
    scores = {name: Scorer(bundle, name).score(rows).probabilities for name in MODEL_FILES}
    known = KnownScores(
        format_version=FORMAT_VERSION,
        checksums=_model_checksums(bundle.card),
        feature_means=[float(f"{mean:.6g}") for mean in _means(rows)],
        per_mille={
            name: np.rint(1000 * found).astype(int).tolist() for name, found in scores.items()
        },
    )
    (bundle.folder / FILE).write_bytes(msgspec.json.encode(known) + b"\n")


def check_known_scores(bundle: Bundle, precision: str) -> int | None:
    """The number of flows compared, or None if the bundle has no scores. Raises UserError."""
    known = _read(bundle)
    if known is None:
        return None
    rows = known_rows(bundle.card)
    expected = np.array(known.per_mille[precision]) / 1000
    differs = ~np.isclose(_means(rows), known.feature_means, rtol=1e-3, atol=1e-4)
    if differs.any() or len(rows) != len(expected):
        raise UserError(
            f"known packets give other features here than in training, such as "
            f"{bundle.card.features[differs.argmax()]}; reinstall Edgeward, or retrain a model "
            "that an earlier release made"
        )
    gaps = np.abs(Scorer(bundle, precision).score(rows).probabilities - expected).max(axis=1)
    mean, most = TOLERANCE[precision]
    if not (gaps.mean() <= mean and np.quantile(gaps, 0.9) <= most):
        mend = "set detection.precision to float" if precision == "int8" else "reinstall Edgeward"
        raise UserError(
            f"{precision} scores on this CPU are off by {gaps.mean():.3f} on average; {mend}"
        )
    return len(rows)


def _read(bundle: Bundle) -> KnownScores | None:
    known = read_stored(bundle.folder / FILE, KnownScores, FORMAT_VERSION)
    # Scores from before a retraining say nothing about this model.
    if known is None or known.checksums != _model_checksums(bundle.card):
        return None
    widths = {len(row) for name in MODEL_FILES for row in known.per_mille.get(name) or [[]]}
    if (widths, len(known.feature_means)) != (
        {len(bundle.card.classes)},
        len(bundle.card.features),
    ):
        raise damaged(bundle.folder, f"{FILE} does not fit the card")
    return known


def _model_checksums(card: Card) -> dict[str, str]:
    return {name: card.checksums[name] for name in MODEL_FILES.values()}


def _means(rows: NDArray[np.float32]) -> NDArray[np.float64]:
    """Of logarithms, so that one large value hides no error in the others."""
    means: NDArray[np.float64] = np.arcsinh(np.nan_to_num(rows), dtype=np.float64).mean(axis=0)
    return means
