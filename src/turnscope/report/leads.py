"""The few things that a report opens with. Each method offers some, and one rule chooses."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from turnscope.report.selection import linked, selections_of

MOST_LEADS, MOST_OF_A_SECTION = 5, 3


class Priority(IntEnum):
    CONFIRMED = 0  # harm, by people's labels, which outrank a detector's flags
    SAFETY = 1  # someone may have been hurt
    ASKED_FOR = 2  # the answer to what the user defined, labelled or switched on
    PROBLEM = 3  # a clear change, gap or bias that someone could act on
    RESULT = 4  # a clear result that calls for nothing
    BACKGROUND = 5  # a level, or the absence of a result


@dataclass(frozen=True)
class Lead:
    """A finding in a manager's words. It claims nothing that the finding does not."""

    section: str  # the title of the section that has the evidence
    priority: Priority
    headline: str  # one short sentence, with no term of a paper's
    support: str = ""  # its base, its doubt and its technical name; it carries the selections
    topic: str = ""  # what it is about, where the section's title does not say
    block: str = ""  # the title of the block to go to, in place of the section's top

    @classmethod
    def of(cls, section: str, priority: Priority, finding: str, *place: str) -> "Lead":
        """From a finding whose first sentence is plain enough. `place` is its topic and block."""
        headline, *rest = re.split(r"(?<=\.) (?=[A-Z])", finding, maxsplit=1)
        support = linked("".join(rest), *selections_of(finding))
        return cls(section, priority, headline, support, *place)


def choose(offered: Iterable[Lead]) -> list[Lead]:
    """By priority, and then as offered. Where there are too many, no section takes them all."""
    ranked = sorted(offered, key=lambda lead: lead.priority)
    taken: Counter[str] = Counter()
    chosen = []
    for lead in ranked:
        taken[lead.section] += 1
        if taken[lead.section] <= MOST_OF_A_SECTION or len(ranked) <= MOST_LEADS:
            chosen.append(lead)
    return chosen[:MOST_LEADS]
