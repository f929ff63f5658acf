"""Exact moments of an optimiser on a small problem, from every batch. Nothing here comes from sgdm.

The state holds the rule's variables and then the number 1, so a gradient is a matrix that acts on (x, 1),
and a step acts linearly on the matrix of the state's second moments.
"""

from itertools import combinations, product

import numpy as np
from scipy.linalg import eig


class Problem:
    """The loss is ½(x, 1)ᵀ·form·(x, 1), and ``gradients`` lists each batch's gradient with its chance."""

    def __init__(self, form, gradients, **numbers):
        self.form, self.gradients, hessian = form, gradients, form[:-1, :-1]
        values, vectors = np.linalg.eigh(hessian)
        self.spectrum, self.modes = values[values > 1e-9], vectors[:, values > 1e-9]
        minimiser = np.append(-np.linalg.pinv(hessian, 1e-9) @ form[:-1, -1], 1)
        self.floor, self.target = minimiser @ form @ minimiser / 2, minimiser[:-1] @ self.modes
        self.errors = np.column_stack([self.modes.T, -self.target])
        self.numbers = numbers | {"s": self.spectrum}
        self.model = None


def batches(A, b, size):
    """Every batch of distinct rows."""
    rows = np.column_stack([A, -np.asarray(b)])
    picks = [rows[list(pick)] for pick in combinations(range(len(rows)), size)]
    gradients = [(1 / len(picks), (pick.T @ pick)[:-1]) for pick in picks]
    return Problem(rows.T @ rows, gradients, zeta=size / len(rows), n=len(rows))


def modelled(A, b, size, alpha, tau):
    """The mean gradient, plus independent noise on each mode of the variance α·s·(2f + τ·s·ε²)."""
    problem = batches(A, b, size)
    problem.gradients = [(1, sum(chance * gradient for chance, gradient in problem.gradients))]
    problem.model = alpha, tau
    return problem


def gaussian_pairs(root, target, noise):
    """Batches of two samples. Three points with these chances have a Gaussian's moments up to the fifth."""
    points, samples = [(1 / 6, -(3**0.5)), (2 / 3, 0), (1 / 6, 3**0.5)], []
    for *draws, sign in product(*[points] * root.shape[1], (-1, 1)):
        chances, values = zip(*draws, strict=True)
        a = root @ values
        row = np.append(a, -(a @ target + sign * noise))
        samples.append((np.prod(chances) / 2, np.outer(row, row)))
    gradients = [(p * q, (first + second)[:-1]) for (p, first), (q, second) in product(samples, repeat=2)]
    return Problem(sum(chance * square for chance, square in samples), gradients, B=2)


class Run:
    """``update(x, *others, g)`` returns the rule's ``count`` variables after a step."""

    def __init__(self, problem, update, count):
        self.problem, self.count = problem, count
        self.width = width = len(problem.form) - 1
        identity = np.eye(count * width + 1)
        variables, self.seen = np.split(identity[:-1], count), identity[[*range(width), -1]]
        self.steps = [
            (chance, np.vstack([*update(*variables, gradient @ self.seen), identity[-1]]))
            for chance, gradient in problem.gradients
        ]
        self.operator = sum(chance * np.kron(step, step) for chance, step in self.steps)
        self.start = np.outer(identity[-1], identity[-1]).ravel()
        self.loss = (self.seen.T @ problem.form @ self.seen).ravel() / 2
        errors = problem.errors @ self.seen
        self.shares = np.array([s * np.kron(e, e) for s, e in zip(problem.spectrum, errors, strict=True)])
        if problem.model:
            alpha, tau = problem.model
            for s, mode, share in zip(problem.spectrum, problem.modes.T, self.shares, strict=True):
                kick = np.concatenate([*update(*[0 * mode] * count, mode), [0]])
                self.operator += np.outer(np.kron(kick, kick), alpha * s * (2 * self.loss + tau * share))

    def moments(self, steps):
        """A row for each time from 0 to ``steps``."""
        rows = [self.start]
        for _ in range(steps):
            rows.append(self.operator @ rows[-1])
        return np.array(rows)

    def losses(self, steps):
        return self.moments(steps) @ self.loss

    def loss_at(self, time):
        """Infinity or NaN where the run has overflowed."""
        with np.errstate(all="ignore"):
            return self.loss @ np.linalg.matrix_power(self.operator, time) @ self.start

    def rate(self):
        """The largest eigenvalue but 1 that the start excites and the loss sees."""
        values, left, right = eig(self.operator, left=True)
        is_felt = (abs(self.start @ left) > 1e-9) & (abs(self.loss @ right) > 1e-9)
        return abs(values[is_felt & (abs(values - 1) > 1e-9)]).max()

    def along(self, mode):
        """The matrix that takes the state to the rule's variables along a mode."""
        return np.column_stack([np.kron(np.eye(self.count), self.problem.modes[:, mode]), [0] * self.count])
