"""The sequence models' equations in plain float64, for one history at a time, and a log to try them on."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logsumexp, softmax

from tests.models.data import BUY, VIEW, create, dataset, rescaled, scrambled

RANDOM, N_ITEMS, WIDTH, HEADS, TEMPERATURE = np.random.default_rng(0), 24, 6, 2, 0.2
HISTORIES = [
    [[(item, RANDOM.choice([BUY, VIEW])) for item in RANDOM.choice(N_ITEMS, size, False)] for size in sizes]
    for sizes in ([1, 2, 1, 3, 1, 1, 2], [2], [1, 1, 2], [], [3, 1, 1, 1], [1, 1])
]
"""Each user's baskets of (item, event type)."""
FACTS = [(item, item % 2, N_ITEMS + item % 5) for item in range(20)] + [(N_ITEMS, 2, N_ITEMS + 5), (0, 2, 1)]
ATTRIBUTES = RANDOM.random((N_ITEMS, 4)) < 0.4


def log_of(histories):
    """The baskets are a moment apart, so that none has faded."""
    rows = [
        (user, item, event, 1e-9 * (len(history) - place))
        for user, history in enumerate(histories)
        for place, basket in enumerate(history)
        for item, event in basket
    ]
    data = dataset(rows, len(histories), N_ITEMS, n_attributes=4, facts=FACTS)
    return replace(data, graphs={"item_attributes": csr_array(ATTRIBUTES * 0.5, dtype=np.float32)})


DATA = log_of(HISTORIES)
PLAIN = {"dimensions": WIDTH, "temperature": TEMPERATURE, "dropout": 0, "popular_negatives": 0, "ahead": 3}


def model_of(name, data=DATA, **settings):
    return scrambled(create(name, data, **PLAIN | settings))


def linear(w, name, x):
    return x @ w[f"{name}.weight"].T + w.get(f"{name}.bias", 0)


def normed(w, name, x):
    x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    return x * w[f"{name}.norm.weight"] + w[f"{name}.norm.bias"]


def attention(w, name, x, memory=None):
    """Over x up to each position, or over all of `memory`."""
    own, found = normed(w, name, x), []
    for place, query in enumerate(linear(w, f"{name}.query", own)):
        seen = own[: place + 1] if memory is None else memory
        parts = query, linear(w, f"{name}.key", seen), linear(w, f"{name}.value", seen)
        heads = zip(*(np.split(part, HEADS, axis=-1) for part in parts), strict=True)
        found.append(np.concatenate([softmax(k @ q / len(q) ** 0.5) @ v for q, k, v in heads]))
    return x + linear(w, f"{name}.out", np.array(found))


def feed_forward(w, name, x):
    return x + linear(w, f"{name}.out", linear(w, f"{name}.hidden", normed(w, name, x)).clip(0))


def tokens(w, items, baskets):
    sums = [sum(items[item] + w["event_table"][event] for item, event in basket) for basket in baskets]
    return np.array(sums) / np.sqrt([[len(basket)] for basket in baskets])


def encoder(w, x):
    for layer in range(2):
        x = feed_forward(w, f"encoder.{layer}.feed", attention(w, f"encoder.{layer}.attention", x))
    return x


def misses(output, items, user, basket):
    """Each event's cross-entropy, against all items that its user could be offered."""
    scores = items @ rescaled(output, TEMPERATURE)
    rivals = scores[~DATA.eligibility.blocked[[user]].toarray()[0]]
    return [logsumexp([scores[item], *rivals]) - scores[item] for item, _ in basket]
