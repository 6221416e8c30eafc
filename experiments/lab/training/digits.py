"""Do the ten digits' embeddings, (10, C), lie like numbers? Training follows these as it goes."""

import numpy as np

from minigpt.backend import Array

VALUES = np.arange(10)
NEAR = np.nonzero(np.isin(VALUES[None, :] - VALUES[:, None], (1, 2)))  # the 17 pairs, as indices


def unit(vectors: Array) -> Array:
    """Each row at length 1. A row of zeros stays, and so has a cosine of 0 with everything."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    result: Array = vectors / np.where(lengths > 0, lengths, 1)
    return result


def cosines(vectors: Array) -> Array:
    directions = unit(vectors.astype(float))
    return directions @ directions.T


def centred(digits: Array) -> Array:
    result: Array = digits - digits.mean(axis=0, dtype=float)
    return result


def components(digits: Array) -> tuple[Array, Array]:
    """The digits on the first three principal components, (10, 3), and their variance shares."""
    u, s, _ = np.linalg.svd(np.pad(centred(digits), ((0, 0), (0, 3))), full_matrices=False)
    s[s < 1e-6 * s[0]] = 0  # a direction of rounding errors alone could correlate with anything
    return (u * s)[:, :3], unit(s)[:3] ** 2


def digit_measures(digits: Array) -> dict[str, float]:
    places, _ = components(digits)
    first = places[:, 0]
    ranks = np.sign(first[:, None] - first).sum(axis=1)  # centred ranks, with ties shared
    odd = unit(VALUES % 2 - 0.5)
    return {
        "band": float(cosines(digits)[NEAR].mean()),
        "band_centred": float(cosines(centred(digits))[NEAR].mean()),
        # Of centred vectors, the correlation is the cosine.
        "order": float(abs(unit(ranks) @ unit(VALUES - 4.5))),
        "parity": float(np.abs(unit(places.T) @ odd).max()),
    }
