"""Lines of a derivation as LaTeX. Every character is translated or escaped, so a name cannot be a command."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

_PLAIN = str.maketrans("₀₁₂₃₄₅₆₇₈₉⁰¹²³⁴⁵⁶⁷⁸⁹⁻−", "0123456789" * 2 + "--")
_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΠΣΦΨΩ",
        "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon "  # noqa: SIM905
        "phi chi psi omega Gamma Delta Theta Lambda Pi Sigma Phi Psi Omega".split(),
    )
)
_COMMANDS = _GREEK | {"×": "times", "≠": "ne", "≤": "le", "≥": "ge", "∞": "infty", "…": "ldots"}
_COMMANDS |= {"\\": "backslash", "^": "wedge", "~": "sim", "∂": "partial", "←": "leftarrow"}
_CHARACTERS = (
    {character: rf"\{command}{{}}" for character, command in _COMMANDS.items()}
    | {character: f"\\{character}" for character in "{}%#&$_ "}
    | {"−": "-", "ᵀ": r"^{\top}", "<": "{<}", "`": "'", "@": r"\,"}
)
_SEPARATORS = {"=", "+", "-", ",", ";", "[", "]", "{<}", ">", r"\ne{}", r"\le{}", r"\ge{}"}


def to_latex(lines: Iterable[str], names: Iterable[str]) -> str:
    """An `aligned` environment with a row for each line. An empty line leaves some space."""
    name = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    token = re.compile(
        rf"∂(?P<top>{name})/∂(?P<bottom>{name})(?![A-Za-z0-9])|(?P<name>{name})(?![A-Za-z0-9(])"
        r"|(?P<digits>[\d.]+)(?:e\+?(?P<exponent>−?\d+))?|(?P<raised>⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+)"
        r"|(?P<words>[A-Za-z_]+(?: [A-Za-z_]+)*(?: (?=[\w−]))?)|\S"
    )
    rows = [_group(map(_token, token.finditer(line))).replace(" = ", " &= ", 1) for line in lines]
    return "\\begin{aligned}\n" + " \\\\\n".join(f"{{}}{row}" for row in rows) + "\n\\end{aligned}"


def _escaped(text: str) -> str:
    return "".join(
        _CHARACTERS.get(c, "?" if unicodedata.category(c)[0] == "C" else c) for c in text.replace("@", "(at)")
    )


def _name(name: str) -> str:
    """w1 and w₁ are a letter with a subscript. A longer name is one word."""
    if parts := re.fullmatch(r"([^\W\d_])_?([0-9₀-₉]*)", name):
        return _escaped(parts[1]) + (f"_{{{parts[2].translate(_PLAIN)}}}" if parts[2] else "")
    return rf"\mathit{{{_escaped(name)}}}"


def _token(found: re.Match[str]) -> str:
    if found["top"]:
        return rf"\frac{{\partial {_name(found['top'])}}}{{\partial {_name(found['bottom'])}}}"
    if found["name"]:
        return _name(found["name"])
    if found["exponent"]:
        return rf"{found['digits']} \cdot 10^{{{int(found['exponent'].translate(_PLAIN))}}}"
    if found["raised"]:
        return f"^{{{found['raised'].translate(_PLAIN)}}}"
    if found["words"]:
        return rf"\mathrm{{{_escaped(found['words'])}}}"
    return found[0] if found[0] == "^" else _CHARACTERS.get(found[0], _escaped(found[0]))


def _group(tokens: Iterator[str]) -> str:
    """The tokens up to a closing bracket, with each quotient as a fraction."""
    terms: list[list[str]] = [[]]
    for token in tokens:
        if token == ")":
            break
        term, item = terms[-1], rf"\left({_group(tokens)}\right)" if token == "(" else token
        if token in _SEPARATORS or (token == r"\times{}" and "/" in term):  # a denominator ends here
            terms += [[token], []]
        elif item.startswith("^{") and term:
            term[-1] = f"{{{term[-1]}}}{item}"
        elif term[-1:] == ["^"]:
            term[-1] = f"^{{{_bare([item])}}}"
        else:
            term.append(item)
    return " ".join(_fraction(term) for term in terms if term)


def _fraction(term: list[str]) -> str:
    if "/" not in term[1:-1]:
        return " ".join(term)
    last = len(term) - 1 - term[::-1].index("/")
    top = _fraction(term[:last]) if "/" in term[:last] else _bare(term[:last])
    return rf"\frac{{{top}}}{{{_bare(term[last + 1 :])}}}"


def _bare(items: list[str]) -> str:
    """Without the brackets that a fraction's bar or an exponent's place makes needless."""
    if len(items) == 1 and items[0].startswith(r"\left("):
        return items[0].removeprefix(r"\left(").removesuffix(r"\right)")
    return " ".join(items)
