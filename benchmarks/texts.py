"""Embeds texts with covey and with sentence-transformers: python -m benchmarks.texts FILE COLUMN"""

import os
import sys
import time

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer

from covey.inputs.embedding.encoder import encoder_of
from covey.inputs.texts import DEFAULT_MODEL

TEXTS = 1000


def main(file: str, column: str) -> None:
    os.environ["COVEY_CACHE"] = "off"
    texts = pd.read_csv(file)[column].dropna().unique()[:TEXTS].tolist()
    ours = encoder_of(DEFAULT_MODEL)
    peer = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    peer.max_seq_length = ours.settings.most_tokens
    contenders = {"covey": lambda some: ours.embed(some)[0], "sentence-transformers": peer.encode}
    vectors = []
    for name, embed in contenders.items():
        embed(texts[:2])
        wall, processor = time.perf_counter(), time.process_time()
        vectors.append(embed(texts))
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        print(f"{name}: {wall:.1f} s, and {processor:.1f} s of processor time")
    print(f"largest difference: {np.abs(vectors[0] - vectors[1]).max():.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
