"""Generated sequences with a planted structure, for the demo, the tests and timing."""

import numpy as np
import pyarrow as pa

from .events import Events


def generate(
    users: int = 1500, items: int = 400, mean_length: int = 12, follow: float = 0.7, seed: int = 0
) -> Events:
    """Each item has three successors. With probability `follow` the next item is one of them.

    Otherwise it is drawn by a mildly skewed popularity. Every sequence has at least five items.
    """
    rng = np.random.default_rng(seed)
    successors = np.stack([rng.permutation(items) for _ in range(3)], axis=1)
    popularity = (np.arange(items) + items / 10) ** -0.8
    lengths = 4 + rng.geometric(1 / (mean_length - 4), users)
    events = rng.choice(items, lengths.sum(), p=popularity / popularity.sum())
    starts = np.cumsum(lengths) - lengths
    for position in range(1, lengths.max()):
        at = starts[lengths > position] + position
        at = at[rng.random(len(at)) < follow]
        events[at] = successors[events[at - 1], rng.choice(3, len(at), p=[0.6, 0.3, 0.1])]
    user_ids, item_ids = (pa.array(np.arange(n)).cast(pa.string()) for n in (users, items))
    return Events(np.repeat(np.arange(users), lengths), events, user_ids, item_ids)
