"""How every system is treated alike: swept for its fastest setting, and then timed in turns."""

import json
import math
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from corpus import Ids, Matrix
from measure import best_seconds, recall, seconds

RECALL = 0.95
SWEEP_QUERIES = 1000
# A sweep times each setting briefly, and on a shared machine may be off by up to this factor.
SWEEP_NOISE = 3
FINAL_RUNS = 5
# OpenMP's threads spin for some milliseconds after a search, and would take a core from the next
# system's turn.
REST_SECONDS = 0.03


@dataclass(frozen=True)
class Searcher:
    """One index with all of its settings but the width: lists to probe, or the size of a beam."""

    name: str
    search: Callable[[Matrix, int], Ids]
    widest: int
    narrowest: int = 1

    @property
    def index(self) -> str:
        return self.name.partition(", rerank")[0]


@dataclass
class Entry:
    """Something to be timed. `work` may return its own seconds, to leave its preparation out."""

    name: str
    work: Callable[[], object]
    recall: float | None = None
    width: int | None = None
    seconds: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def run(self) -> None:
        results = []
        whole = seconds(lambda: results.append(self.work()))
        self.seconds.append(results[0] if isinstance(results[0], float) else whole)


def least_width(searcher: Searcher, queries: Matrix, truth: Ids, start: int = 8) -> int | None:
    """To within 3%. None if widening stops helping before the recall is reached."""
    reached: dict[int, float] = {}

    def enough(width: int) -> bool:
        if width not in reached:
            reached[width] = recall(searcher.search(queries, width), truth)
        return reached[width] >= RECALL

    high = min(max(start, searcher.narrowest), searcher.widest)
    growth = 1.1
    while not enough(high):
        halfway = max((r for width, r in reached.items() if 2 * width <= high), default=0)
        if high == searcher.widest or 0.5 < reached[high] < halfway + 0.002:
            return None
        high, growth = min(math.ceil(high * growth), searcher.widest), min(2, growth**2)
    low = max((width for width in reached if width < high), default=0)
    while low == 0 and high > searcher.narrowest:
        lower = max(int(high / growth), searcher.narrowest)
        low, high, growth = (0, lower, growth**2) if enough(lower) else (lower, high, growth)
    while low > 0 and high - low > max(1, 0.03 * high):
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


class Sweep:
    """Remembers what a sweep of the rivals found, so that a row can be run again in a minute.

    `queries` names the set of queries, and `timing` all else that a rival's speed depends on.
    Without a folder it remembers nothing, which is right for lakevec, whose code changes.
    """

    def __init__(self, folder: Path | None = None, queries: str = "", timing: str = "") -> None:
        self._path = folder / f"sweep-{queries}.json" if folder else None
        self.timing = timing

    def remembered(self, key: str, measure: Callable[[], Any]) -> Any:
        if self._path is None:
            return measure()
        known = json.loads(self._path.read_text()) if self._path.exists() else {}
        if key not in known:
            known[key] = measure()
            self._path.write_text(json.dumps(known, indent=1))
        return known[key]


def fastest(
    searchers: Iterable[Searcher], queries: Matrix, truth: Ids, sweep: Sweep | None = None
) -> tuple[Searcher, Entry]:
    """The searcher and the width that answer these queries soonest at the required recall."""
    sweep = sweep or Sweep()
    few, width = slice(SWEEP_QUERIES), 8
    trials: list[tuple[float, int, Searcher]] = []
    past_their_best: set[str] = set()
    for searcher in searchers:
        if searcher.index in past_their_best:
            continue
        find_width = partial(least_width, searcher, queries[few], truth[few], width)
        if (found := sweep.remembered(searcher.name, find_width)) is None:
            print(f"    {searcher.name}: does not reach the recall", flush=True)
            continue
        width = found
        measure = partial(best_seconds, searcher.search, queries[few], width, runs=2)
        taken = sweep.remembered(f"{searcher.name}; {sweep.timing}", measure)
        print(f"    {searcher.name}, width {width}: {len(truth[few]) / taken:,.0f}/s", flush=True)
        if trials and trials[-1][2].index == searcher.index and taken > 1.1 * trials[-1][0]:
            past_their_best.add(searcher.index)  # A still deeper rerank would only be slower.
        trials.append((taken, width, searcher))
    for width, searcher in _fastest_first(trials, queries[few]):
        if (
            found := width
            if len(queries) <= SWEEP_QUERIES
            else least_width(searcher, queries, truth, width)
        ):
            return searcher, at_width(searcher, found, queries, truth)
    raise RuntimeError(f"no setting reaches a recall of {RECALL}")


def _fastest_first(
    trials: Iterable[tuple[float, int, Searcher]], queries: Matrix
) -> list[tuple[int, Searcher]]:
    """Orders (seconds, width, searcher). Those that noise may have misplaced race again."""
    ranked = sorted(trials, key=lambda trial: trial[0])
    settings = [(width, searcher) for _, width, searcher in ranked]
    close = sum(taken <= SWEEP_NOISE * ranked[0][0] for taken, _, _ in ranked)
    entries = {
        (width, searcher): Entry(searcher.name, partial(searcher.search, queries, width))
        for width, searcher in settings[:close]
    }
    race(list(entries.values()), FINAL_RUNS)
    return sorted(entries, key=lambda setting: entries[setting].median) + settings[close:]


def at_width(searcher: Searcher, width: int, queries: Matrix, truth: Ids) -> Entry:
    reached = recall(searcher.search(queries, width), truth)
    return Entry(searcher.name, lambda: searcher.search(queries, width), reached, width)


def race(entries: Sequence[Entry], runs: int, rest_seconds: float = REST_SECONDS) -> None:
    """Times them in turns, so that a change in the machine's speed meets all of them."""
    for entry in entries:
        entry.seconds = []
    for _ in range(runs):
        for entry in entries:
            time.sleep(rest_seconds)
            entry.run()


def curve(searcher: Searcher, width: int, queries: Matrix, truth: Ids) -> list[tuple[float, float]]:
    """Recall and queries per second, from about 0.8 to 0.99, around a width that gives 0.95."""
    widths = {math.ceil(width * factor) for factor in (0.15, 0.25, 0.5, 1, 2, 4)}
    points = []
    for one in sorted({min(max(w, searcher.narrowest), searcher.widest) for w in widths}):
        entry = at_width(searcher, one, queries, truth)
        entry.run()
        points.append((entry.recall or 0, len(queries) / entry.median))
        if points[-1][0] >= 0.99:
            break
    return points
