"""The seconds that gensim trains for, from a corpus file, with its vocabulary already built."""

import json
import sys
import time

import numpy as np
from gensim.models import Word2Vec


def main(corpus: str, vectors: str, nodes: int, threads: int, **settings: float) -> float:
    model = Word2Vec(sg=1, min_count=1, sample=0, workers=threads, **settings)
    model.build_vocab(corpus_file=corpus)
    started = time.perf_counter()
    model.train(corpus_file=corpus, total_words=model.corpus_total_words, epochs=model.epochs)
    seconds = time.perf_counter() - started
    table = np.zeros((nodes, model.vector_size), np.float32)
    table[[int(node) for node in model.wv.index_to_key]] = model.wv.vectors
    np.save(vectors, table)
    return seconds


if __name__ == "__main__":
    print(json.dumps(main(**json.load(sys.stdin))))
