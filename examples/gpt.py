"""A small GPT that learns to write, a character at a time: python examples/gpt.py [FILE] [--steps N]"""

import argparse
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from tqdm import trange

import autograd_lite as al
from autograd_lite import nn

CONTEXT, WIDTH, HEADS, LAYERS, BATCH = 64, 64, 4, 3, 16
RATE, WARM_UP = 0.01, 50


class GPT(nn.Module):
    """Scores for the next character at each position, which sees only the characters up to itself."""

    def __init__(self, alphabet: int, rng: np.random.Generator) -> None:
        shared: dict[str, Any] = {"dtype": np.float32, "rng": rng}
        self.characters = nn.Embedding(alphabet, WIDTH, **shared)
        self.positions = nn.Embedding(CONTEXT, WIDTH, **shared)
        self.blocks = [
            nn.TransformerEncoderLayer(
                WIDTH, HEADS, 4 * WIDTH, dropout=0, batch_first=True, norm_first=True, **shared
            )
            for _ in range(LAYERS)
        ]
        self.norm = nn.LayerNorm(WIDTH, dtype=np.float32)
        self.head = nn.Linear(WIDTH, alphabet, **shared)
        for table in (self.characters, self.positions):
            nn.init.normal_(table.weight, std=0.1, rng=rng)

    def forward(self, tokens: Any) -> Any:
        x = self.characters(tokens) + self.positions.weight[: tokens.shape[-1]]
        for block in self.blocks:
            x = block(x, is_causal=True)
        return self.head(self.norm(x))


def train(model: GPT, tokens: np.ndarray, steps: int, rng: np.random.Generator) -> None:
    optimizer = nn.AdamW(model.parameters(), lr=RATE)

    @al.jit
    def step(windows: Any) -> Any:
        optimizer.zero_grad()
        loss = nn.cross_entropy(model(windows[:, :-1]), windows[:, 1:])
        loss.backward()
        nn.clip_grad_norm(model.parameters(), 1.0)
        optimizer.step()
        return loss.item()

    windows = np.lib.stride_tricks.sliding_window_view(tokens, CONTEXT + 1)
    for i in (bar := trange(steps, unit="step")):
        optimizer.lr = RATE * min((i + 1) / WARM_UP, 1 - i / steps)
        loss = step(windows[rng.integers(len(windows), size=BATCH)].astype(int))
        bar.set_postfix_str(f"loss {loss:.2f}", refresh=False)


def sample(model: GPT, prompt: np.ndarray, count: int, draw: Any, temperature: float = 0.7) -> list[int]:
    """The characters that follow a prompt, which fills the context."""

    @al.jit
    def following(window: Any) -> Any:
        with al.no_grad():
            scores = model(window)[-1].data / temperature
        # The largest score, after this noise, is drawn with its softmax as its probability.
        return np.argmax(scores - np.log(-np.log(draw.random(len(scores)))))

    tokens = prompt.tolist()
    for _ in range(count):
        tokens.append(int(following(np.array(tokens[-CONTEXT:]))))
    return tokens[CONTEXT:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="UTF-8 text; by default, Python's own help topics")
    parser.add_argument("--steps", type=int, default=3000)
    args = parser.parse_args()
    try:
        text = args.file.read_text("utf-8-sig") if args.file else "\n".join(topics.values())
    except (OSError, UnicodeError) as error:
        parser.error(f"{args.file} cannot be read as UTF-8 text: {error}")
    if len(text) <= CONTEXT:
        parser.error(f"the text needs more than {CONTEXT} characters, and has {len(text)}")
    alphabet, tokens = np.unique(np.frombuffer(text.encode("utf-32-le"), "<u4"), return_inverse=True)
    model = GPT(len(alphabet), rng := np.random.default_rng(0))
    print(f"{len(text):,} characters, {sum(p.size for p in model.parameters()):,} parameters")
    train(model, tokens, args.steps, rng)
    for start in rng.integers(len(text) - CONTEXT, size=3):
        written = sample(model, tokens[start : start + CONTEXT], 300, al.default_rng(rng))
        print("-" * 80, "".join(map(chr, alphabet[written])), sep="\n")


if __name__ == "__main__":
    main()
