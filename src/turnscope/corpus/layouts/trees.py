"""Messages that name their parent. A tree is one conversation: its best path from the root."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from turnscope.corpus.layouts.chats import read_rows, row_columns_without
from turnscope.corpus.layouts.layout import THREADS, Layout, Shape
from turnscope.corpus.notes import Notes
from turnscope.corpus.records.envelopes import Envelope, Record, an_object, objects, scalar
from turnscope.corpus.records.fields import Fields
from turnscope.corpus.records.threads import Threading
from turnscope.corpus.values.literals import parsed
from turnscope.corpus.values.spelling import as_flags

# What tables write for "no parent", unless a message has that id.
_NO_PARENT = r"(?i)^(?:0|-1|root|none|null|nan|0{8}-0000-[04]000-[08]000-0{12})$"


def _roots(lines: pl.DataFrame) -> pl.DataFrame:
    """A row without a conversation id takes that of its root, or else the root's own id."""
    lines = lines.with_row_index("place")
    nodes = lines.unique("#node", keep="first").select("#node", above="place")
    linked = lines.join(
        nodes, left_on="#parent", right_on="#node", how="left", maintain_order="left"
    )
    above = linked.select(pl.when(pl.col("id").is_null()).then("above").fill_null(pl.col("place")))
    top = above.to_series().to_numpy()
    # Each step doubles the distance covered. A circle has no root, so its least row stands for it.
    least = np.arange(len(top))
    for _ in range(len(top).bit_length()):
        least, top = np.minimum(least, least[top]), top[top]
    names = lines.select(pl.coalesce("id", "#node")).to_series()
    return names.gather(least[top]).to_frame("id")


class _Node(NamedTuple):
    place: int
    id: str | None
    parent: str | None
    rank: float
    deleted: bool
    text: int  # a hash


def _best_paths(rows: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    rows = rows.sort("row", maintain_order=True).with_row_index("#place")
    parent = pl.col("#parent")
    is_known = parent.is_in(pl.col("#node").implode()).over("row") & parent.ne_missing(
        pl.col("#node")
    )
    is_lost = ~is_known & (parent != pl.col("#node")) & ~parent.str.contains(_NO_PARENT)
    nodes = rows.select(
        "row",
        "#place",
        "#node",
        pl.when(is_known).then(parent),
        # A stranded branch ranks below a true root.
        rank=pl.when(is_lost)
        .then(np.inf)
        .otherwise(pl.col("#rank").cast(pl.Float64, strict=False).fill_nan(None).fill_null(1e9)),
        deleted=as_flags(rows["#deleted"]).fill_null(False),
        text=pl.col("text").hash(),
    )
    is_chain = _are_chains(nodes)
    trees: dict[int, list[_Node]] = {}
    for row, *node in nodes.filter(~is_chain).iter_rows():
        trees.setdefault(row, []).append(_Node(*node))
    places, faults = is_chain.arg_true().to_list(), {}
    for row, tree in trees.items():
        try:
            path = _best_path(tree)
        except ValueError as error:
            path, faults[row] = [node.place for node in tree], str(error)
        places += path
    chosen = rows[places].sort("row", maintain_order=True)
    notes["orphan", ""] += rows.select((is_lost & pl.col("fault").is_null()).sum()).item()
    is_distinct = pl.col("#node").is_null() | pl.struct("row", "#node").is_first_distinct()
    copies = rows.filter(~is_distinct, ~pl.col("row").is_in(list(faults)))["role"].count()
    notes["copy", ""] += copies
    notes["branch", ""] += rows["role"].count() - copies - chosen["role"].count()
    fault = pl.col("row").replace_strict(faults, default=None, return_dtype=pl.String)
    return chosen.with_columns(fault=pl.coalesce("fault", fault))


def _are_chains(nodes: pl.DataFrame) -> pl.Series:
    """For each node, whether its tree is already one path, in order."""
    before = pl.when(pl.col("row") == pl.col("row").shift()).then(pl.col("#node").shift())
    follows = pl.col("#parent").eq_missing(before) & pl.col("#node").is_not_null()
    is_plain = follows & ~pl.col("deleted") & pl.struct("row", "#node").is_first_distinct()
    return nodes.select("row", plain=is_plain).select(pl.all("plain").over("row")).to_series()


def _best_path(tree: list[_Node]) -> list[int]:
    """At each fork: the best rank, then the longest continuation, then the last in the input."""
    children: dict[str | None, list[_Node]] = {}
    seen: dict[str | int, _Node] = {}
    for node in tree:
        twin = seen.setdefault(node.id or node.place, node)
        if twin is node:
            children.setdefault(node.parent, []).append(node)
        elif (twin.parent, twin.text) != (node.parent, node.text):
            raise ValueError("two different messages have the same id")
    reached = list(children.get(None, ()))
    for node in reached:
        reached += children.get(node.id, ()) if node.id else ()
    if len(reached) < len(seen):
        raise ValueError("the links between its messages run in a circle")

    length: dict[int, int] = {}
    following: dict[int, _Node | None] = {}

    def merit(node: _Node) -> tuple[bool, float, int, int]:
        return not node.deleted, -node.rank, length[node.place], node.place

    for node in reversed(reached):
        replies = [reply for reply in children.get(node.id or "", ()) if not reply.deleted]
        best = following[node.place] = max(replies, key=merit, default=None)
        length[node.place] = 1 + (length[best.place] if best else 0)
    path = [max(children[None], key=merit).place]
    while step := following[path[-1]]:
        path.append(step.place)
    return path


def _is_tree(record: Record) -> bool:
    root = parsed(record.get("prompt"))
    return isinstance(root, dict) and "message_id" in root and "text" in root


def _open_tree(record: Record, notes: Notes) -> Iterator[Record]:
    pending = [(an_object(record["prompt"], "the prompt"), scalar(None))]
    seen = set()
    for message, parent in pending:
        if (own := scalar(message.get("message_id"))) is None or own in seen:
            raise ValueError("a message has no message_id of its own")
        seen.add(own)
        pending += [(reply, own) for reply in objects(message.get("replies"), "replies")]
        yield {**record, **message, "parent_id": parent}


def _links_are_whole(head: Fields) -> bool:
    """Not where a parent is the exception, as in a chat with a reply-to button."""
    if not head.has("id"):
        return True
    parents = head.key("parent")
    points_within = parents.is_in(head.key("node").implode()).any()
    is_shared = 2 * parents.n_unique() <= len(parents)  # such as the id of an account
    has_few_roots = parents.null_count() <= 1.5 * head.label("id").n_unique()
    return has_few_roots and head.has("parent") and (points_within or not is_shared)


LINKED = Shape(
    ("node", "parent", "role", "text"),
    read_rows,
    regroup=Threading(
        _best_paths, ("rank", "deleted"), _roots, ("node", "parent"), needs_id=True, overlaps=False
    ),
)
_COLUMNS = {
    **row_columns_without("order"),
    "id": ("message_tree_id", *THREADS),
    "node": ("message_id", "user_message_id", "msg_id", "node_id", "id", "uuid"),
    "parent": ("parent_id", "parent_message_id", "parent_message_uuid", "parent_uuid", "parent"),
    "rank": ("rank",),
    "deleted": ("deleted",),
}
_HARMLESS = {"synthetic": pl.Boolean}

TREES = (
    Layout(
        "oasst-trees",
        "OpenAssistant trees",
        LINKED,
        _COLUMNS,
        harmless=_HARMLESS,
        envelope=Envelope(("prompt",), _is_tree, _open_tree),
        whole_in="record",
    ),
    Layout("oasst", "OpenAssistant", LINKED, _COLUMNS, ("message_tree_id",), harmless=_HARMLESS),
    Layout("linked-rows", "messages with parent links", LINKED, _COLUMNS, fits=_links_are_whole),
)
