"""Do the digits' embeddings lie like numbers? `digits` is (M, C): a row for each of M digits."""

from collections.abc import Iterator

import numpy as np

from minigpt.backend import Array


def near(M: int) -> tuple[Array, ...]:
    """The pairs of digits that are one or two apart, as indices."""
    gaps = np.arange(M) - np.arange(M)[:, None]
    return np.nonzero(np.isin(gaps, (1, 2)))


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


def centred_svd(digits: Array, count: int) -> tuple[Array, Array]:
    """U and S of the centred digits. Padding gives few digits or features `count` components."""
    missing_rows = max(0, count - len(digits))
    padded = np.pad(centred(digits), ((0, missing_rows), (0, count)))
    u, s, _ = np.linalg.svd(padded, full_matrices=False)
    return u[: len(digits)], s


def components(digits: Array) -> tuple[Array, Array]:
    """The digits on the first three principal components, (M, 3), and their variance shares."""
    u, s = centred_svd(digits, 3)
    s[s < 1e-6 * s[0]] = 0  # a direction of rounding errors alone could correlate with anything
    return (u * s)[:, :3], unit(s)[:3] ** 2


def circles(digits: Array) -> Iterator[tuple[Array, float]]:
    """For each frequency, the centred digits in the plane of its wave, (M, 2), and the wave's share
    of the variance. Frequency M/2 has a cosine but no sine, so its plane is a line."""
    M = len(digits)
    total = np.sum(digits**2) or 1
    for k, wave in enumerate(np.fft.rfft(digits, axis=0)[1:], 1):
        across = unit(wave.real)
        up = unit(across * (across @ wave.imag) - wave.imag)
        copies = 1 if 2 * k == M else 2  # rfft leaves out the negative frequencies
        share = copies * np.sum(np.abs(wave) ** 2) / M / total
        yield digits @ np.column_stack([across, up]), float(share)


def digit_measures(digits: Array) -> dict[str, float]:
    """`band` is the mean cosine of near digits. `order` is the rank correlation of the first
    component with the digits' values. `parity` is the highest correlation of any of the first
    three components with being odd."""
    places, _ = components(digits)
    first = places[:, 0]
    ranks = np.sign(first[:, None] - first).sum(axis=1)  # centred ranks, with ties shared
    values, pairs = np.arange(len(digits)), near(len(digits))
    odd = unit(centred(values % 2))
    return {
        "band": float(cosines(digits)[pairs].mean()),
        "band_centred": float(cosines(centred(digits))[pairs].mean()),
        # Of centred vectors, the correlation is the cosine.
        "order": float(abs(unit(ranks) @ unit(centred(values)))),
        "parity": float(np.abs(unit(places.T) @ odd).max()),
    }
