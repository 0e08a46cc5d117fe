"""Cut the work into tasks by input bytes. A task costs about 1.5 ms of scheduling, a file per table and a commit."""

from collections.abc import Sequence

_SHORTEST_SECONDS, _LONGEST_SECONDS = 1.0, 10.0
_TASKS_PER_WORKER = 4


def make_batches[T](assignments: Sequence[T], seconds: Sequence[float], n_workers: int) -> list[list[T]]:
    """Consecutive genomes, in batches that shrink toward the end so that the workers finish together."""
    left = sum(seconds)
    shortest = min(_SHORTEST_SECONDS / 2, left / n_workers) if n_workers > 1 else _SHORTEST_SECONDS
    batches: list[list[T]] = []
    room = 0.0
    for assignment, cost in zip(assignments, seconds, strict=True):
        if room < cost / 2 or not batches:
            batches.append([])
            room = min(max(left / (_TASKS_PER_WORKER * n_workers), shortest), _LONGEST_SECONDS)
        batches[-1].append(assignment)
        room, left = room - cost, left - cost
    return batches
