"""Walrus, Planet, Butterfly and chaotic Poor-and-Rich, with random search to compare them to.

Each minimises over the cube [-1, 1]^d. It is a generator that yields a whole population of
proposals and is sent their values, so one step's candidates can run side by side. Equation
numbers are those of the paper that uses the optimiser; docs/papers.md lists the choices made.
"""

import math
from collections.abc import Callable, Generator
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator as Random
from numpy.typing import NDArray

Points = NDArray[np.float64]  # [members, dimensions]
Values = NDArray[np.float64]  # [members]
Proposals = Generator[Points, Values, None]
OptimiserName = Literal["walrus", "planet", "butterfly", "poor_and_rich", "random"]


def walrus(x: Points, value: Values, iterations: int, random: Random) -> Proposals:
    for t in range(1, iterations + 1):
        # Feeding (13): towards the strongest walrus.
        stride = random.integers(1, 3, x.shape)
        moved = x + random.random(x.shape) * (x[value.argmin()] - stride * x)
        yield from _keep_better(x, value, moved)
        # Migration (15): towards another if that one is better, otherwise away from it.
        other = _others(len(x), random)
        stride = random.integers(1, 3, x.shape)
        way = np.where((value[other] < value)[:, None], x[other] - stride * x, x - x[other])
        yield from _keep_better(x, value, x + random.random(x.shape) * way)
        # Escape (17, 18): anywhere within bounds that shrink as 1/t.
        yield from _keep_better(x, value, x + random.uniform(-1 / t, 1 / t, x.shape))


def planet(x: Points, value: Values, iterations: int, random: Random) -> Proposals:
    near = 2 * x.shape[1] / 1000  # R_min = (upper - lower) * dimensions / 1000
    for t in range(1, iterations + 1):
        sun = x[value.argmin()]
        # Mass (5), measured from the Sun's value: the same beta, and no overflow.
        mass = 2.0 ** ((value.min() - value) / (np.ptp(value) or 1.0))
        distance = np.linalg.norm(x - sun, axis=1)
        far = distance > near
        moment = np.where(far, mass / np.maximum(distance, near), 0.0)  # (4)
        beta = (moment / (moment.max() or 1.0))[:, None]
        r = random.random(x.shape)
        distant = x + beta * r * (sun - x)  # (7), with b = 1
        local = x + (2 - t / iterations) * r * (random.normal(0.5, 0.2, x.shape) * sun - x)  # (8)
        yield from _keep_better(x, value, np.where(far[:, None], distant, local))


def butterfly(x: Points, value: Values, iterations: int, random: Random) -> Proposals:
    modality, switch = 0.01, 0.8
    for t in range(iterations):
        power = 0.1 + 0.2 * t / iterations
        fragrance = (modality * np.abs(value) ** power)[:, None]  # (13)
        r = random.random((len(x), 1))
        to_best = r**2 * x[value.argmin()] - x  # (14)
        wander = r**2 * x[_others(len(x), random)] - x[_others(len(x), random)]  # (15)
        way = np.where(random.random((len(x), 1)) < switch, to_best, wander)
        yield from _keep_better(x, value, x + way * fragrance)


def poor_and_rich(x: Points, value: Values, iterations: int, random: Random) -> Proposals:
    members, mutation = len(x), 0.06
    for _ in range(iterations):
        order = np.argsort(value, kind="stable")[:members]
        x, value = x[order], value[order]
        rich, poor = x[: members // 2], x[members // 2 :]
        pattern = (rich[0] + rich.mean(axis=0) + rich[-1]) / 3
        way = np.concatenate([rich - poor[0], pattern - poor])  # (4), (5)
        moved = x + random.random(x.shape) * way
        moved += (random.random(x.shape) < mutation) * random.normal(size=x.shape)
        moved = moved.clip(-1, 1)
        x, value = np.concatenate([x, moved]), np.concatenate([value, (yield moved)])


def random_search(x: Points, value: Values, iterations: int, random: Random) -> Proposals:
    for _ in range(iterations):
        yield uniform_points(x.shape, random)


def uniform_points(shape: tuple[int, ...], random: Random) -> Points:
    return random.uniform(-1, 1, shape)


def chaotic_points(shape: tuple[int, ...], random: Random) -> Points:
    """Successive members follow the logistic map x -> 4x(1 - x), from a random first one."""
    orbit = [random.uniform(0.01, 0.99, shape[1])]
    while len(orbit) < shape[0]:
        orbit.append(4 * orbit[-1] * (1 - orbit[-1]))
    return 2 * np.array(orbit) - 1


class Optimiser(NamedTuple):
    moves: Callable[[Points, Values, int, Random], Proposals]
    phases: int = 1  # evaluations of each member in one iteration
    first_points: Callable[[tuple[int, ...], Random], Points] = uniform_points


OPTIMISERS: dict[str, Optimiser] = {
    "walrus": Optimiser(walrus, phases=3),
    "planet": Optimiser(planet),
    "butterfly": Optimiser(butterfly),
    "poor_and_rich": Optimiser(poor_and_rich, first_points=chaotic_points),
    "random": Optimiser(random_search),
}


class Minimum(NamedTuple):
    point: Points
    value: float
    values: Values  # of every evaluation, in order


def minimise(
    name: str,
    objective: Callable[[Points], Values],
    dimensions: int,
    population: int,
    evaluations: int,
    seed: int,
    members: Points | None = None,
) -> Minimum:
    """Evaluates exactly `evaluations` points, beginning with `members` if there are any."""
    optimiser = OPTIMISERS[name]
    random = np.random.default_rng(seed)
    points = optimiser.first_points((population, dimensions), random)
    if members is not None:
        points[: len(members)] = members
    iterations = math.ceil((evaluations - population) / (population * optimiser.phases))
    proposals = None
    best, lowest = points[0].copy(), math.inf
    seen: list[float] = []
    while True:
        values = np.array(objective(points[: evaluations - len(seen)]), dtype=np.float64)
        seen.extend(values)
        if values.min() < lowest:
            best, lowest = points[values.argmin()].copy(), float(values.min())
        if len(seen) == evaluations:
            return Minimum(best, lowest, np.array(seen))
        if proposals is None:
            proposals = optimiser.moves(points, values, iterations, random)
            points = next(proposals)
        else:
            points = proposals.send(values)


def _keep_better(x: Points, value: Values, moved: Points) -> Proposals:
    moved = moved.clip(-1, 1)
    tried = yield moved
    better = tried < value
    x[better], value[better] = moved[better], tried[better]


def _others(members: int, random: Random) -> NDArray[np.intp]:
    """For each member, a random one that is not itself."""
    return (np.arange(members) + random.integers(1, members, members)) % members
