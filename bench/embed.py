"""Embeds a JSON list of texts from standard input with a Sentence Transformers model.

It has an environment of its own, since PyTorch is large and nothing else needs it.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

if __name__ == "__main__":
    model, output = sys.argv[1:]
    encoder = SentenceTransformer(model, device="cpu")
    # A CPU that multiplies in bfloat16 is several times faster with it, and others far slower.
    with torch.autocast("cpu", enabled="avx512_bf16" in Path("/proc/cpuinfo").read_text()):
        rows = encoder.encode(json.load(sys.stdin), batch_size=128, show_progress_bar=True)
    np.save(output, rows)
