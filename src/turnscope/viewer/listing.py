"""The list screen: one page of the rows, and the ways to narrow, sort and widen them."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from turnscope.errors import InputError
from turnscope.report.markdown import Highlight
from turnscope.report.selection import all_of
from turnscope.search import where
from turnscope.viewer.address import Address
from turnscope.viewer.facets import Facet, facets
from turnscope.viewer.session import NoTextError, NotYetError, Session

PAGE = 50  # rows


@dataclass(frozen=True)
class Listing:
    address: Address  # with its unit settled, so that every link from here counts the same thing
    problem: str | None = None  # with the filter; then there is nothing else
    length: int = 0
    turns: int | None = None
    columns: list[str] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    facets: list[Facet] = field(default_factory=list)

    @property
    def pages(self) -> int:
        return _pages(self.length)

    @property
    def first(self) -> int:
        return (self.address.page - 1) * PAGE + 1

    @property
    def hits(self) -> list[Highlight]:
        return [Highlight(phrase) for phrase in self.address.search]

    @property
    def terms(self) -> list[tuple[str, str]]:
        """Each part of the filter and of the search, with the address of the list without it."""
        address = self.address
        parts = [] if self.problem else where.conjuncts(address.where)
        return [
            *((p, address.link(where=all_of(*(o for o in parts if o != p)))) for p in parts),
            *(
                (f"“{p}”", address.link(search=tuple(o for o in address.search if o != p)))
                for p in address.search
            ),
        ]


def _pages(rows: int) -> int:
    return max(1, math.ceil(rows / PAGE))


def listing(session: Session, address: Address) -> Listing:
    finder = session.finder
    try:
        found = finder.find(address.query)
        last = _pages(len(found.rows))
        address = replace(address, unit=found.query.unit, page=min(address.page, last))
        page = found.rows.slice((address.page - 1) * PAGE, PAGE)
        rows = finder.describe(found, page)
    except (InputError, NoTextError) as error:
        return Listing(address, str(error).removeprefix("--where: "))
    with suppress(NoTextError, NotYetError):  # the page says so above, and the numbers still show
        rows = rows.with_columns(finder.quote(found, page))
    # A yes/no measure is among the flags, and a turn's place is beside its excerpt.
    implied = {*finder.measures(yes_or_no=True), "flagged", "label", "position", "role"}
    columns = [
        name
        for name in finder.shown(found.query)
        if name in (*address.show, address.sort)
        or (name.rpartition(".")[2] not in implied and rows[name].count())
    ]
    offered = list(facets(finder, found))
    return Listing(address, None, len(found.rows), found.turns, columns, rows.to_dicts(), offered)
