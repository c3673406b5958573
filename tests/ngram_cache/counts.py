"""Cache files and llama.cpp's drafting rules, written plainly, to check the product against."""

import random
import struct
from collections import Counter

from tests.support import decode, run_of

ALL_ORDERS, STATIC = (1, 2, 3, 4), (2,)
MAX_COUNT = 2**31 - 1
LAX = {1: (2, 66), 2: (2, 50), 3: (1, 50), 4: (1, 50)}
STRICT = {1: (4, 75), 2: (3, 66), 3: (2, 66), 4: (2, 66)}


def counts_of(tokens, orders=ALL_ORDERS, start=0):
    """{(n-gram, follower): count} of the followers from `start` on."""
    return Counter(
        (tuple(tokens[i - n : i]), tokens[i])
        for n in orders
        for i in range(max(n, start), len(tokens))
    )


def by_ngram(counts):
    records = {}
    for (ngram, token), count in counts.items():
        records.setdefault(ngram, {})[token] = count
    return records


def record(ngram, followers):
    words = [*ngram, *[-1] * (4 - len(ngram)), len(followers)]
    words += [word for follower in followers for word in follower]
    return struct.pack(f"{len(words)}i", *words)


def write(path, counts):
    path.write_bytes(b"".join(record(n, f.items()) for n, f in by_ngram(counts).items()))
    return path


def read(path):
    data, at, counts, ngrams = path.read_bytes(), 0, Counter(), set()
    while at < len(data):
        *tokens, size = struct.unpack_from("5i", data, at)
        ngram, words = (
            tuple(t for t in tokens if t != -1),
            struct.unpack_from(f"{2 * size}i", data, at + 20),
        )
        assert ngram not in ngrams and len(set(words[::2])) == size > 0 and min(words[1::2]) > 0
        ngrams.add(ngram)
        for token, count in zip(words[::2], words[1::2], strict=True):
            counts[ngram, token] = count
        at += 20 + 8 * size
    return counts


def babble(seed, n_tokens):
    """Phrases that all seeds share, with noise. Tokens 3 and 4 have many followers."""
    shared, rng = random.Random(0), random.Random(seed)
    phrases = [[shared.randrange(5, 25) for _ in range(shared.randrange(2, 9))] for _ in range(30)]
    tokens = []
    while len(tokens) < n_tokens:
        noise = [3, 4, rng.choice([5, rng.randrange(5, 259)])]
        tokens += rng.choices([noise, *phrases], [15, *(9 / (i + 1) for i in range(30))])[0]
    return tokens[:n_tokens]


def allowed_guesses(text, own, dynamic, static):
    """What llama.cpp may guess next, whatever the order of its hash maps. None ends the draft."""
    weights = {token: 100 * n for token, n in static.get(tuple(text[-2:]), {}).items()}
    stages = [
        (table.get(tuple(text[-n:]), {}), weights, bars[n])
        for table, bars in ((own, LAX), (dynamic, STRICT))
        for n in (4, 3, 2, 1)
        if n <= len(text)
    ]
    allowed = set()
    for followers, by, (least, percent) in [
        *stages,
        (static.get(tuple(text[-2:]), {}), {}, LAX[2]),
    ]:
        scores = {token: n * by.get(token, 1) for token, n in followers.items()}
        most, total = max(scores.values(), default=0), sum(followers.values())
        best = {token for token in scores if scores[token] == most}
        clear = {t for t in best if total >= least and 100 * followers[t] >= percent * total}
        allowed |= clear
        if clear and clear == best:
            return allowed
    return allowed | {None}


def see(target, spec, tokens, n_kept=0, seq_id=0):
    """Starts a request whose prompt is `tokens`, of which the target keeps the first `n_kept`."""
    spec.begin(tokens[:n_kept], seq_id)
    spec.process_batch(*decode(target, run_of(tokens[n_kept:], n_kept, seq_id)))


GOOD = record((5, 6), [(7, 2), (8, 1)])
# Contents that no reader may take for a cache.
DAMAGED = {
    "cut in a follower": GOOD[:-8],
    "cut in an n-gram": GOOD + GOOD[:12],
    "cut in a word": GOOD + b"\0",
    "no followers": record((5, 6), []),
    "endless followers": GOOD[:16] + struct.pack("i", MAX_COUNT) + GOOD[20:],
    "negative followers": GOOD[:16] + struct.pack("i", -1) + GOOD[20:],
    "zero count": record((5, 6), [(7, 0)]),
    "negative count": record((5, 6), [(7, -3)]),
    "negative token": record((5, 6), [(-1, 3)]),
    "empty n-gram": record((), [(7, 3)]),
    "gap in an n-gram": record((5, -1, 6), [(7, 3)]),
    "zeros": bytes(4096),
    "text": b"This is not a cache, though its length would suit one.",
}
