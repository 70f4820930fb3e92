"""Particle swarm optimisation, by pymoo."""

from collections.abc import Callable, Sequence

import numpy as np
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.optimize import minimize
from pymoo.problems.functional import FunctionalProblem


def swarm(
    cost: Callable[[list[float]], float], bounds: Sequence[tuple[float, float]], size: int, moves: int, seed: int
) -> list[float]:
    """The point of least cost that `size` particles find in `moves` generations."""
    lower, upper = np.array(bounds, float).T
    problem = FunctionalProblem(len(bounds), lambda point: cost(point.tolist()), xl=lower, xu=upper)
    best: list[float] = minimize(problem, PSO(pop_size=size), ("n_gen", moves), seed=seed).X.tolist()
    return best
