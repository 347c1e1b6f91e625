"""The tables that set groups against one another."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from turnscope.methods.intensity.index import COMPONENTS
from turnscope.methods.intensity.measure import PROMPT
from turnscope.methods.intensity.resampling import Resampled
from turnscope.stats.arrays import Floats
from turnscope.stats.effect_sizes import Counted, cliff_delta, cohen_d

_STEPS = 100
# Every weighting of the three components in steps of 0.01.
WEIGHTINGS = (
    np.array([(i, j, _STEPS - i - j) for i in range(_STEPS + 1) for j in range(_STEPS + 1 - i)])
    / _STEPS
)
_TIE = 5e-13  # sums of equal scores may differ in the last bit


def _signs(difference: Floats) -> Floats:
    return np.where(np.abs(difference) <= _TIE, 0, np.sign(difference))


def effects(groups: pl.DataFrame, distribution: pl.DataFrame, resampled: Resampled) -> pl.DataFrame:
    """Per pair: the difference in CBII, its sizes, and the share of weightings that agree."""
    names = groups["group"].to_list()
    samples = {
        name: Counted(part["cbii"].to_numpy(), part["n"].to_numpy())
        for (name,), part in distribution.filter(pl.col("group").is_in(names)).group_by("group")
    }
    ordered = [samples[name] for name in names]
    means, n = np.array([s.mean for s in ordered]), np.array([s.n for s in ordered], np.int64)
    a, b = np.triu_indices(len(names), 1)
    low, high, p = resampled.gaps(list(combinations(names, 2)))
    components = groups.select(COMPONENTS).to_numpy()
    table = {
        "a": groups["group"].gather(a),
        "b": groups["group"].gather(b),
        "mean_diff": means[a] - means[b],
        "low": low.round(9),
        "high": high.round(9),
        "cohen_d": cohen_d(ordered)[a, b],
        "cliff_delta": cliff_delta(ordered)[a, b],
        "n_a": n[a],
        "n_b": n[b],
        "weightings": _agreeing(components[a] - components[b], _signs(means[a] - means[b])),
        "p": p,
    }
    return pl.DataFrame(table).fill_nan(None)


def _agreeing(differences: Floats, signs: Floats) -> Floats:
    """Per pair, the share of weightings that give its components' differences its sign."""
    above, below = _weightings_above(differences), _weightings_above(-differences)
    tied = len(WEIGHTINGS) - above - below
    return np.select([signs > 0, signs < 0], [above, below], tied) / len(WEIGHTINGS)


def _weightings_above(differences: Floats) -> Floats:
    """Per pair, how many weightings make its difference positive.

    At a given first weight the difference is a straight line in the second, so it crosses once.
    """
    first, steps = differences[:, :1], np.arange(_STEPS + 1)
    low, high = np.split(np.sort(differences[:, 1:]), 2, axis=1)
    shortfall = _STEPS * _TIE - first * steps - low * (_STEPS - steps)
    with np.errstate(divide="ignore", invalid="ignore"):
        too_few = np.nan_to_num(np.floor(shortfall / (high - low)) + 1, nan=np.inf)
    choices = _STEPS + 1 - steps
    counts: Floats = (choices - too_few.clip(0, choices)).sum(axis=1)
    return counts


def orderings(pairs: pl.DataFrame, variants: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Per variant (group, cbii): how many `pairs` of `effects` it compares, and how many turn."""
    rows = []
    for name, variant in variants.items():
        a, b = (_per_side(pairs, side, variant, ["cbii"])[:, 0] for side in "ab")
        known = ~np.isnan(a - b)
        changed = _signs(a - b) != _signs(pairs["mean_diff"].to_numpy())
        rows.append((name, int(known.sum()), int(changed[known].sum())))
    return pl.DataFrame(rows, {"variant": str, "pairs": int, "changed": int}, orient="row")


def weightings_share(pairs: pl.DataFrame, groups: pl.DataFrame) -> float:
    """The share of all weightings under which none of the `pairs` turns."""
    a, b = (_per_side(pairs, side, groups, COMPONENTS) for side in "ab")
    unchanged = _signs(WEIGHTINGS @ (a - b).T) == _signs(pairs["mean_diff"].to_numpy())
    return float(unchanged.all(axis=1).mean())


def _per_side(
    pairs: pl.DataFrame, side: str, groups: pl.DataFrame, columns: Sequence[str]
) -> Floats:
    found = pairs.select(group=side).join(groups, on="group", how="left", maintain_order="left")
    return found.select(columns).cast(pl.Float64).to_numpy()


def overlap(valid: pl.LazyFrame, names: Sequence[str]) -> pl.DataFrame:
    """Distinct first prompts that two groups share: Jaccard, and containment each way."""
    pairs = pl.DataFrame(list(combinations(names, 2)), {"a": str, "b": str}, orient="row")
    seen = pl.DataFrame(schema={"group": pl.Enum(names), PROMPT: pl.Binary})
    if len(pairs):
        chosen = valid.filter(pl.col("group").is_in(names))
        prompts = chosen.select(pl.col("group").cast(pl.Enum(names)), PROMPT)
        seen = prompts.collect(engine="streaming").unique()
    sizes = seen.group_by(pl.col("group").cast(pl.String)).agg(n=pl.len().cast(pl.Int64))
    shared = (
        seen.filter(pl.col(PROMPT).is_duplicated())
        .group_by(PROMPT)
        .agg(a=pl.col("group").sort().cast(pl.String))
        .group_by("a")
        .len()
        .with_columns(b="a")
        .explode("a")
        .explode("b")
        .group_by("a", "b")
        .agg(shared=pl.sum("len").cast(pl.Int64))
    )
    for side in "ab":
        counts = sizes.rename({"group": side, "n": f"prompts_{side}"})
        pairs = pairs.join(counts, on=side, maintain_order="left")
    both, a, b = pl.col("shared"), pl.col("prompts_a"), pl.col("prompts_b")
    return (
        pairs.join(shared, on=["a", "b"], how="left", maintain_order="left")
        .with_columns(both.fill_null(0))
        .with_columns(jaccard=both / (a + b - both), a_in_b=both / a, b_in_a=both / b)
    )
