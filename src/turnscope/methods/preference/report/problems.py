"""Pairs that should not reach a trainer."""

from __future__ import annotations

from turnscope.methods.preference.problems import Problems
from turnscope.methods.preference.report.passage import VOTES, Passage, Scope
from turnscope.report.components import Block, Table
from turnscope.report.leads import Lead, Priority
from turnscope.report.selection import equals, linked
from turnscope.report.wording import count, listing, percent

MANY = 0.05  # of the battles
LISTED = 3  # ids for each problem; rows/problems has them all
# After a count: in the singular, and in the plural unless that adds an s.
NOUNS = {
    "identical_sides": ("with identical sides", "with identical sides"),
    "empty_chosen": ("empty chosen answer", ""),
    "cut_off_chosen": ("cut-off chosen answer", ""),
    "voted_both_ways": ("on a pair voted both ways", "on pairs voted both ways"),
    "duplicate": ("duplicate", ""),
}
_TITLES = {
    "identical_sides": "Identical sides",
    "empty_chosen": "The chosen answer is empty",
    "cut_off_chosen": "The chosen answer is cut off",
    "voted_both_ways": "The same pair, voted both ways",
    "duplicate": "Duplicate of an earlier battle",
}


def present(problems: Problems, scope: Scope) -> Passage:
    found = {name: n for name, n in problems.counts.items() if n}
    total, battles = len(problems.rows), count(problems.checked, "battle")
    finding = (
        f"None of {battles} is a duplicate, has identical sides, was voted both ways, or has an "
        "empty or cut-off chosen answer."
    )
    if found:
        kinds = listing(count(n, *NOUNS[name]) for name, n in found.items())
        finding = linked(
            f"{total:,} of {battles} ({percent(total / problems.checked)}) "
            f"{'has' if total == 1 else 'have'} a problem: {kinds}.",
            *(
                scope.battles(n, equals("problems.problem", name), label=_TITLES[name].lower())
                for name, n in found.items()
            ),
        )
    cells = [
        [
            _TITLES[name],
            ", ".join(
                problems.rows.filter(problem=name)["id"].unique(maintain_order=True)[:LISTED]
            ),
            scope.count(n, equals("problems.problem", name)),
        ]
        for name, n in found.items()
    ]
    if problems.knows_voters:
        voters = "Only one person's votes can repeat or contradict each other"
        further = count(problems.further_votes, "further vote")
        voters += f"; the {further} by other people are data." if problems.further_votes else "."
    else:
        voters = (
            "No column says who voted, so two votes on a pair are taken for one person's; if they "
            "are several people's, name the column with --map user=COLUMN."
        )
    block = Block(
        "Problems in pairs",
        finding,
        tables=[
            Table(["Problem", "First ids", "Battles"], cells, source="problems", text_columns=2)
        ],
        reading=f"{voters} These battles count in every analysis here; rows/problems lists them, "
        "and --export-as trl leaves them out.",
        example_id=problems.rows.filter(problem=next(iter(found)))["id"][0] if found else "",
    )
    priority = Priority.PROBLEM if total >= MANY * problems.checked else Priority.BACKGROUND
    leads = [Lead.of(VOTES, priority, finding, "Bad pairs", block.title)] if found else []
    return Passage([finding if found else ""], [block], leads=leads)
