"""Imputation and scaling. They are part of the network, so they travel in its ONNX files."""

import numpy as np
import torch
from torch import Tensor, nn

from edgeward_training.rows import Matrix

# Infinities stop here. It is above any real count or time, and its square fits a float32.
LARGEST = 1e15
CLIP = 8.0  # standard deviations


class Preprocessing(nn.Module):
    """The chosen steps, always in the order: impute, compress, standardise, clip."""

    median: Tensor
    mean: Tensor
    gain: Tensor

    def __init__(self, features: int, steps: tuple[str, ...]) -> None:
        super().__init__()
        self.steps = steps
        self.register_buffer("median", torch.zeros(features))
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("gain", torch.ones(features))

    def learn(self, raw: Matrix) -> None:
        """Takes medians, means and deviations from training rows."""
        for number in range(raw.shape[1]):
            column = raw[:, number]
            known = column[np.isfinite(column)]
            self.median[number] = float(np.median(known)) if len(known) else 0.0
        if "standardise" in self.steps:
            values = self._unscaled(torch.tensor(raw)).numpy()
            deviation = values.std(axis=0, dtype=np.float64)
            varies = values.max(axis=0) > values.min(axis=0)
            self.mean[:] = torch.from_numpy(values.mean(axis=0, dtype=np.float64))
            # Nothing can be learned about a constant column, so later values must not count.
            self.gain[:] = torch.from_numpy(varies / np.maximum(deviation, 1e-12))

    def forward(self, raw: Tensor) -> Tensor:
        values = (self._unscaled(raw) - self.mean) * self.gain
        return values.clamp(-CLIP, CLIP) if "clip" in self.steps else values

    def _unscaled(self, raw: Tensor) -> Tensor:
        if "impute" in self.steps:
            raw = torch.where(raw.isnan(), self.median, raw)
        raw = raw.clamp(-LARGEST, LARGEST)
        return raw.sign() * raw.abs().log1p() if "compress" in self.steps else raw
