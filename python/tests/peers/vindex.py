"""Upstream's index library, on bytes."""

import numpy as np
from paimon_vindex import VectorIndexReader, VectorIndexTrainer, VectorIndexWriter


class Bytes:
    def __init__(self, contents=b""):
        self.contents = contents

    def write(self, more):
        self.contents += bytes(more)

    def pread_many(self, ranges):
        return [self.contents[offset : offset + length] for offset, length in ranges]


def upstream_payload(index, metric, options, vectors):
    out = Bytes()
    options = {"index.type": index.replace("-", "_"), "metric": metric} | options
    with VectorIndexWriter(VectorIndexTrainer.train(options, vectors)) as writer:
        writer.add_vectors(np.arange(len(vectors)), vectors)
        writer.write(out)
    return out.contents


def upstream_reader(contents):
    return VectorIndexReader(Bytes(contents))
