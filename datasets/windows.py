"""Training rows of a history and its next item, joined into whole sequences."""

from collections import Counter, defaultdict, deque
from typing import Any

Window = tuple[Any, ...]


def join_windows(users: list[int], windows: list[Window]) -> list[tuple[int, Window]]:
    """Each sequence, after the row that begins it.

    A row goes on from one of its user's if its history is that row or, since files cut histories to
    some length, that row's end.
    """
    longest = max(map(len, windows), default=1) - 1
    histories = [(user, window[:-1]) for user, window in zip(users, windows, strict=True)]
    ends = Counter((user, window[-longest:]) for user, window in zip(users, windows, strict=True))
    waiting = defaultdict[tuple[int, Window], deque[int]](deque)
    for row, history in enumerate(histories):
        waiting[history].append(row)

    def is_next(row: int) -> bool:
        return bool(unused := waiting[histories[row]]) and unused[0] == row

    sequences = []
    # First the rows that go on from no other. Any that are then left form a loop.
    for only_roots in True, False:
        for row, history in enumerate(histories):
            if is_next(row) and (len(waiting[history]) > ends[history] or not only_roots):
                sequence = list(history[1])
                while following := waiting.get((users[row], tuple(sequence[-longest:]))):
                    sequence.append(windows[following.popleft()][-1])
                    ends[users[row], tuple(sequence[-longest:])] -= 1
                sequences.append((row, tuple(sequence)))
    return sequences
