"""Saves distilgpt2's next-token logits, and the true next tokens, as logits.npy and labels.npy.

Needs `pip install numpy torch transformers`, and downloads the model on its first run.

    python scripts/save_logits.py examples            # the example in this repository
    python scripts/save_logits.py big --rows 2048     # 412 MB, for timing

The model runs on PyTorch's own kernels, so the last bits of the logits vary between machines.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "distilbert/distilgpt2"
TEXT = " The order of a sum should not change its last bit, on any machine."
# The model reads this many tokens at a time, which is well within its context.
WINDOW = 256


def next_token_logits(text: str, rows: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the logits after each of `rows` tokens, and the tokens that follow.

    The text repeats if it is too short.
    """
    tokens = AutoTokenizer.from_pretrained(MODEL)(text).input_ids
    ids = torch.tensor(list(itertools.islice(itertools.cycle(tokens), rows + 1)))
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    with torch.no_grad():
        windows = torch.split(ids[:-1], WINDOW)
        logits = [model(window[None]).logits[0] for window in windows]
    return torch.cat(logits), ids[1:]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="where to write the two files")
    parser.add_argument("--rows", type=int, default=4, help="tokens (default: 4)")
    parser.add_argument("--text", default=TEXT, help="what the model reads")
    arguments = parser.parse_args()
    if arguments.rows < 1:
        parser.error(f"--rows is {arguments.rows}; expected 1 or more")
    if not arguments.text:
        parser.error("--text is empty; expected at least one token")

    logits, labels = next_token_logits(arguments.text, arguments.rows)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    np.save(arguments.folder / "logits.npy", logits.numpy())
    np.save(arguments.folder / "labels.npy", labels.numpy())


if __name__ == "__main__":
    main()
