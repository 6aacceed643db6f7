"""The compiled passes of dynamic routing. Each remakes one child's votes at a time, which then stay in the cache.

Images go in groups of `LANES`, and that is every array's last axis but the weights'. The other axes are:

    children, and their gradient      (group, child, d)
    parents, and their gradient       (group, parent, k)
    couplings and logits              (group, child, parent)
    weights                           (child, d, parent × k)

Both d and k are multiples of `ROWS`. A pass covers the children from `start` to `stop`.
"""

from typing import Any

import numba
import numpy as np

from capsnb.nets.fast.lanes import LANES, ROWS, exp, in_lanes, inlined, larger, multiply, place, spread, zeros

Array = np.ndarray
compiled = numba.njit(cache=True, nogil=True)  # numba watches only this file: after editing `lanes`, touch this


@compiled
def couple(start: int, stop: int, children: Array, weights: Array, total: Array, couplings: Array) -> Array:
    """Write the couplings that follow from the parents' `total` output so far, and return the parents' next input."""
    inputs, room = zeros(total.shape), zeros(total.shape[1:])
    u, t, c, s = in_lanes(children), in_lanes(total), in_lanes(couplings), in_lanes(inputs)
    for child in range(start, stop):
        for group in range(len(u)):
            votes = _vote(weights[child], u[group, child], room)
            _agree(votes, t[group], c[group, child])
            _softmax(c[group, child])
            _add(votes, c[group, child], s[group])
    return inputs


@compiled
def couple_gradient(
    start: int, stop: int, children: Array, weights: Array, d_inputs: Array, couplings: Array, d_logits: Array
) -> Array:
    """Write the gradient of the logits, and return that of the total."""
    d_total, room = zeros(d_inputs.shape), zeros(d_inputs.shape[1:])
    u, ds, c = in_lanes(children), in_lanes(d_inputs), in_lanes(couplings)
    dl, dt = in_lanes(d_logits), in_lanes(d_total)
    for child in range(start, stop):
        for group in range(len(u)):
            votes = _vote(weights[child], u[group, child], room)
            _agree(votes, ds[group], dl[group, child])
            _softmax_gradient(c[group, child], dl[group, child])
            _add(votes, dl[group, child], dt[group])
    return d_total


@compiled
def vote_gradient(
    start: int,
    stop: int,
    children: Array,
    weights: Array,
    shares: Array,
    pulls: Array,
    d_children: Array,
    d_weights: Array,
) -> None:
    """Write both gradients. That of the votes is a sum of terms: `shares`, like couplings, × `pulls`, like parents."""
    _, groups, parents, dims, _ = pulls.shape
    d_votes = zeros((parents * dims, groups, LANES))
    by_image = zeros((groups * LANES, LANES))  # one child, with d in the lanes
    by_vote = zeros((parents * dims, LANES))  # the gradient of its weights, likewise
    c, z, du, dv = in_lanes(shares), in_lanes(pulls), in_lanes(d_children), in_lanes(d_votes)
    for child in range(start, stop):
        for group in range(groups):
            for j in range(parents):
                multiply(z[:, group, j].T, c[:, group, child, j], dv[j * dims : (j + 1) * dims, group])
            multiply(weights[child], dv[:, group], du[group, child])
            _transpose(children[group, child], by_image[group * LANES :])
        multiply(d_votes.reshape(len(d_votes), -1), in_lanes(by_image), in_lanes(by_vote))
        _transpose(by_vote[:, : weights.shape[1]], d_weights[child])


@inlined
def _vote(weights: Array, child: Any, room: Array) -> Any:
    votes = in_lanes(room)
    multiply(weights.T, child, votes.reshape(-1))
    return votes


@inlined
def _agree(votes: Any, parents: Any, out: Any) -> None:
    for j in range(len(votes)):
        total = spread(0)
        for block in range(votes.shape[1] // ROWS):
            for row in range(ROWS):
                total += votes[j, place(block, row)] * parents[j, place(block, row)]
        out[j] = total


@inlined
def _add(votes: Any, shares: Any, parents: Any) -> None:
    for j in range(len(votes)):
        share = shares[j]
        for block in range(votes.shape[1] // ROWS):
            for row in range(ROWS):
                parents[j, place(block, row)] += share * votes[j, place(block, row)]


@inlined
def _softmax(x: Any) -> None:
    most, total = x[0], spread(0)
    for j in range(len(x)):
        most = larger(most, x[j])
    for j in range(len(x)):
        x[j] = exp(x[j] - most)
        total += x[j]
    scale = 1 / total
    for j in range(len(x)):
        x[j] = x[j] * scale


@inlined
def _softmax_gradient(shares: Any, d: Any) -> None:
    mean = spread(0)
    for j in range(len(d)):
        mean += shares[j] * d[j]
    for j in range(len(d)):
        d[j] = shares[j] * (d[j] - mean)


@inlined
def _transpose(floats: Array, out: Array) -> None:
    """Into the top left corner of `out`."""
    for row in range(floats.shape[0]):
        for column in range(floats.shape[1]):
            out[column, row] = floats[row, column]
