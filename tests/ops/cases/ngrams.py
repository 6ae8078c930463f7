import itertools

import numpy as np

from ops.case import Case

NGRAMS = {
    "pool_int64s": [1, 3, 0, 1, 2, 2, 3, 0, 1, 2, 0, 3, 3, 3],
    "ngram_counts": [0, 2, 8],
    "ngram_indexes": [6, 0, 3, 1, 5, 2, 4],
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 2,
    "mode": "TF",
}


def tf_idf():
    tokens = np.random.default_rng(0).integers(0, 4, (3, 40))
    variants = [
        {},
        {"min_gram_length": 2, "max_gram_length": 2, "max_skip_count": 0},
        {"weights": [0.5, 2.0, 3.0, 1.5, 4.0, 0.25, 7.0]},
    ]
    for mode, variant in itertools.product(["TF", "IDF", "TFIDF"], variants):
        yield Case("TfIdfVectorizer", tokens, **NGRAMS | variant | {"mode": mode})
    for row in (tokens[0], tokens[0, :1]):
        yield Case("TfIdfVectorizer", row.astype(np.int32), **NGRAMS | {"max_skip_count": 50})
