"""Which groups a report may name, and which it pools."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # --help reads the constants, and must not wait for Polars
    import polars as pl

SMALL_GROUP = 10  # records; a smaller group could point to a person
MOST_GROUPS = 50
POOLED = "(other groups)"


@dataclass(frozen=True)
class Pool:
    """`named` is largest first. The rest are `small`, or `further`: large enough, but too many."""

    named: tuple[str, ...]
    small: int
    further: int

    @classmethod
    def of(
        cls,
        rows: pl.DataFrame | pl.LazyFrame,
        group: str,
        record: Sequence[str] = (),
        most: int = MOST_GROUPS,
    ) -> Pool:
        """`record` names the columns that tell records apart, where one has several rows."""
        import polars as pl

        size = pl.struct(record).hash().n_unique() if record else pl.len()
        sizes = rows.lazy().group_by(pl.col(group).cast(pl.String).alias("#group")).agg(size)
        return cls.of_sizes(dict(sizes.drop_nulls().collect(engine="streaming").rows()), most)

    @classmethod
    def of_sizes(cls, records: Mapping[str, int], most: int = MOST_GROUPS) -> Pool:
        large = sorted((-n, group) for group, n in records.items() if n >= SMALL_GROUP)
        # A pool of one large group would hide its name and save no room.
        named = large if len(large) == most + 1 else large[:most]
        return cls(tuple(g for _, g in named), len(records) - len(large), len(large) - len(named))

    @classmethod
    def of_corpora(cls, names: Iterable[str]) -> Pool:
        """A corpus was named by the user, so it is shown however small."""
        return cls(tuple(names), 0, 0)

    @property
    def pooled(self) -> int:
        return self.small + self.further

    def label(self, group: str) -> pl.Expr:
        """The column with `POOLED` in place of each name that may not be shown."""
        import polars as pl

        name = pl.col(group).cast(pl.String)
        return pl.when(~name.is_in(self.named)).then(pl.lit(POOLED)).otherwise(name).alias(group)
