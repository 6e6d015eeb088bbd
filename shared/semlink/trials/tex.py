"""Text and numbers as LaTeX that needs no package, each with a bound on its width."""

import math
import statistics
import unicodedata
from collections.abc import Callable, Sequence
from typing import NamedTuple

from semlink.escapes import escape_controls

SPECIALS = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": "{}`",
    "×": r"$\times$",
    "−": "$-$",
    "±": r"$\pm$",
    "–": "--",
    "—": "---",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "µ": r"$\mu$",
}
GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
SPECIALS |= {char: f"$\\{name}$" for char, name in zip("αβγδεζηθικλμνξπρστφχψω", GREEK.split(), strict=True)}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
WIDTHS_PT = (
    (" .,:;!'[]il", 2.85),
    ("()-fjrstI", 3.4),
    ("0123456789/_abcdeghknopquvxyz", 4.5),
    ("mwMW@%#&+=<>×−±", 8.0),
)
"""At 8 pt, in Computer Modern, which is wider than Times. A word is no wider than the sum, though a letter may be."""
OTHER_PT, BOLD, SCRIPT = 6.8, 1.12, 0.9
MAX_DECIMALS, SIGNIFICANT_DIGITS = 4, 4
PLAIN_RANGE = (1e-3, 1e7)


class Tex(NamedTuple):
    code: str
    width_pt: float


def text(words: str, room_pt: float = math.inf) -> Tex:
    """A word that is wider than `room_pt` may break anywhere."""
    codes, width_pt = [], 0.0
    for word in unicodedata.normalize("NFC", escape_controls(words)).split(" "):
        letters = list(map(_letter, word))
        own_pt = sum(letter.width_pt for letter in letters)
        codes.append((r"\allowbreak{}" if own_pt > room_pt else "").join(letter.code for letter in letters))
        width_pt += own_pt + _width_pt(" ")
    return Tex(" ".join(codes), width_pt - _width_pt(" "))


def boxed(words: str, room_pt: float, align: str = r"\raggedright", edge: str = "t") -> Tex:
    """On as many lines as it needs. `edge` is the line that is level with its row: t or b."""
    if (line := text(words, room_pt)).width_pt <= room_pt:
        return Tex(
            "{}" * words.lstrip().startswith(("[", "*")) + line.code, line.width_pt
        )  # no option of a \\
    return Tex(rf"\parbox[{edge}]{{{room_pt:.0f}pt}}{{{align}\strut{{}}{line.code}\strut}}", room_pt)


def bold(plain: Tex) -> Tex:
    return Tex(rf"\textbf{{{plain.code}}}", BOLD * plain.width_pt)


def number_format(values: Sequence[float], logarithmic: bool = False) -> Callable[[float], Tex]:
    """One format for these values, so that their decimal points line up."""
    typical = statistics.median([abs(value) for value in values if value] or [1])
    if logarithmic or typical < PLAIN_RANGE[0] or max(map(abs, values), default=0) >= PLAIN_RANGE[1]:
        return _scientific
    decimals = min(max(SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(typical)), 0), MAX_DECIMALS)
    if all(float(value).is_integer() and abs(value) > 1 for value in values):
        decimals = 0
    return lambda value: text(f"{value:z,.{decimals}f}".replace("-", "−"))


def _scientific(value: float) -> Tex:
    if not value or 0.01 <= abs(value) < 100:
        return text(f"{value:#.3g}".replace("-", "−") if value else "0")
    digits, power = f"{value:.2e}".split("e")
    mantissa = text(digits.replace("-", "−"))
    width_pt = mantissa.width_pt + _width_pt(".10") + SCRIPT * _width_pt(str(int(power)).replace("-", "−"))
    return Tex(
        rf"{mantissa.code}${{\cdot}}$10\textsuperscript{{{str(int(power)).replace('-', '$-$')}}}", width_pt
    )


def _letter(char: str) -> Tex:
    """pdfLaTeX stops at a character that its fonts lack, so it gets the code point, unlike XeTeX and LuaTeX."""
    base, *marks = list(unicodedata.normalize("NFD", char))
    if char in SPECIALS or char.isascii():
        return Tex(SPECIALS.get(char, char), _width_pt(char))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return Tex(f"\\{ACCENTS[marks[0]]}{{{base}}}", _width_pt(base))
    point = f"[U+{ord(char):04X}]"
    return Tex(rf"\ifdefined\Umathchar {char}\else{point}\fi{{}}", _width_pt(point))


def _width_pt(chars: str) -> float:
    return sum(next((width for some, width in WIDTHS_PT if char in some), OTHER_PT) for char in chars)
