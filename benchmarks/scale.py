"""How time and memory grow with the input, up to 2 million conversations and 135,000 battles."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.harness import (
    SCRATCH,
    TURNSCOPE,
    Timing,
    measure,
    sample,
    scale_option,
    table,
    turnscope,
)

RUN = SCRATCH / "scale-run"
CONVERSATIONS, BATTLES = 2_000_000, 135_000


def start_up() -> list[list[str]]:
    path = sample("chats/wildchat/wildchat_sample.jsonl.gz")
    turnscope("audit", path, RUN)  # a first run compiles the text passes
    timings = {
        "`--help`": measure(*TURNSCOPE, "--help", repeat=3),
        "`intensity --no-report`, 582 conversations": turnscope(
            "intensity", path, RUN, "--no-report", repeat=3
        ),
        "`audit`, 582 conversations": turnscope("audit", path, RUN),
    }
    return [[title, *timing.cells()] for title, timing in timings.items()]


def audit(path: Path, conversations: int) -> Timing:
    timing = turnscope("audit", path, RUN)
    read = json.loads((RUN / "summary.json").read_bytes())["coverage"]["read"]
    if read != conversations:
        raise SystemExit(f"audit read {read:,} of the {conversations:,} conversations in {path}.")
    return timing


def intensity(gigabytes: float, form: str) -> Timing:
    return turnscope("intensity", inputs.chats(gigabytes, form), RUN, "--no-report")


def tenfold(title: str, unit: str, size: float, job: Callable[..., Timing]) -> Iterator[list[str]]:
    small, large = job(size / 10), job(size)
    growth = f"{large.seconds / small.seconds:.1f}×", f"{large.peak_mib / small.peak_mib:.2f}×"
    yield [title, f"{size / 10:,.10g} {unit}", *small.cells(), "", ""]
    yield ["", f"{size:,.10g} {unit}", *large.cells(), *growth]


def main() -> None:
    scale = scale_option(__doc__)
    conversations, battles = (10 * max(round(n * scale / 10), 1) for n in (CONVERSATIONS, BATTLES))
    print(table(["Small job", *Timing.HEADER], start_up()), end="\n\n", flush=True)
    jobs = [
        ("`intensity --no-report`, Parquet", "GB", scale, lambda n: intensity(n, "plain.parquet")),
        ("`intensity --no-report`, JSON Lines", "GB", scale, lambda n: intensity(n, "plain.jsonl")),
        ("`audit`", "conversations", conversations, lambda n: audit(inputs.openings(int(n)), n)),
        ("`audit`", "battles", battles, lambda n: audit(inputs.battles(int(n)), 2 * n)),
    ]
    rows = [row for job in jobs for row in tenfold(*job)]
    print(table(["Job", "Input", *Timing.HEADER, "Time grew", "Memory grew"], rows, text_columns=2))
    print(
        "\n`audit` has its default options and writes its report. Each conversation is the first "
        "exchange of one from WildChat, with a made-up user; the battles are Arena 140k's, whole."
    )


if __name__ == "__main__":
    main()
