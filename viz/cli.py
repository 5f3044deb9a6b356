"""The `autograd-lite` command: print a formula's derivation, and draw it."""

import argparse
import os
import re
import sys
import textwrap
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from . import draw, explain
from .formula import LONGEST, NAME, FormulaError, evaluate, functions, number

_HELP = """examples:
  autograd-lite "u = b*c; v = a + u; J = 3*v" a=5 b=3 c=2 -o graph.svg
  autograd-lite "-log(sigmoid(w*x))" w=1/2 x=-3

A formula has + - * / **, brackets, functions, pi and e, in at most {:,}
characters. Steps are separated by ; or new lines. The last is differentiated.

functions:
{}"""
_SPELLED = {"∂": "d", "×": "*", "·": "*", "−": "-", "…": "...", "←": "<-", "Σ": "sum", "²": "**2", "³": "**3"}
_ASCII = str.maketrans(_SPELLED | dict(zip("₀₁₂₃₄₅₆₇₈₉", "0123456789")))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {' '.join(message.split())}\n")


def _parser() -> _Parser:
    names = textwrap.fill(" ".join(sorted(functions())), 78, initial_indent="  ", subsequent_indent="  ")
    parser = _Parser(
        prog="autograd-lite",
        description="Work through the chain rule for a formula, and draw it.",
        epilog=_HELP.format(LONGEST, names),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("formula", nargs="?", default="", help='in quotes, such as "y = x**2"')
    parser.add_argument("values", nargs="*", metavar="name=value", help="one for each input, such as x=3")
    parser.add_argument("-o", "--output", metavar="FILE", help="write a .svg, .png, .pdf, .dot or .html")
    parser.add_argument("--mode", choices=["both", "forward", "backward"], help="the passes in the picture")
    parser.add_argument("--every-step", action="store_true", help="show the unnamed steps too")
    parser.add_argument("--latex", action="store_true", help="print the derivation as LaTeX")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. A mistake ends it with one line on stderr and exit status 2."""
    parser = _parser()
    # A leading space keeps argparse from taking "-x**2" for an option.
    words = [
        f" {word}"
        if word.startswith("-") and not re.fullmatch(r"-[oh]|--([a-z][a-z-]*(=.*)?)?", word)
        else word
        for word in (sys.argv[1:] if arguments is None else arguments)
    ]
    options = parser.parse_intermixed_args(words)
    if options.mode and options.output is None:
        parser.error("--mode chooses what the picture shows. Add -o graph.svg to write one.")
    try:
        output = evaluate(options.formula, _values(options.values))
    except FormulaError as error:
        parser.error(str(error))
    with np.errstate(all="ignore"):
        if options.output is not None:  # first, so that a failure prints nothing else
            try:
                picture = draw(output, options.mode or "both", every_step=options.every_step)
                picture.save(options.output.lstrip(" "))
            except (OSError, ValueError, ImportError, RuntimeError) as error:
                why = getattr(error, "strerror", None)
                advice = (
                    f"Cannot write {options.output!r}: {why}. Give -o a file in a folder you can write to."
                )
                parser.error(advice if why else str(error))
        text = explain(output, every_step=options.every_step)
        _print(text.latex if options.latex else text)


def _values(words: list[str]) -> dict[str, float]:
    """Read `a=5 b = -3, c=1/2`, however the shell has split it."""
    stray, *pairs = re.split(rf"(?<![^\s,;])({NAME})\s*=", " ".join(words))
    if stray.strip():
        raise FormulaError(
            f"Cannot read {stray.strip()[:40]!r}. Put the formula first and in quotes, "
            'then each value as name=number: "y = a * x" a=2 x=3'
        )
    values: dict[str, float] = {}
    for name, text in zip(pairs[::2], pairs[1::2]):
        if name in values:
            raise FormulaError(f"{name} is given twice. Keep one {name}=...")
        try:
            values[name] = number(text.strip(" ,;"))
        except FormulaError:
            raise FormulaError(
                f"{name} needs a finite number, not {text.strip()[:40]!r}. "
                f"Type for example {name}=-3, {name}=0.5, {name}=1e-3 or {name}=1/2."
            ) from None
    return values


def _print(text: str) -> None:
    """Print in what characters the terminal has, and stop quietly if the reader, such as `head`, has left."""
    encoding = sys.stdout.encoding or "utf-8"
    lacking = {ord(character) for character in set(text) if not character.encode(encoding, "ignore")}
    text = text.translate({code: _ASCII[code] for code in lacking & _ASCII.keys()})
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit
