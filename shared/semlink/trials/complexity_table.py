"""Each method's complexity, and its table as text, HTML and LaTeX."""

import math

from pydantic import BaseModel, Field

from semlink.escapes import escape_controls
from semlink.trials import tex
from semlink.trials.tables import Summary

NONE = "-"
FIGURES = {
    "parameters": "Params (M)",
    "multiply_adds": "MACs (G)",
    "networks_ms": "Networks (ms)",
    "total_ms": "Time (ms)",
}
UNITS = {"parameters": 1e6, "multiply_adds": 1e9}
IN_PRINT = ("parameters", "multiply_adds", "total_ms")
NAME_PT = 68
"""What six figures leave of a paper's column. A longer name wraps."""


class EndComplexity(BaseModel):
    """What tx or rx does for one source. Only networks that run as semlink's ONNX graphs are counted."""

    parameters: int
    multiply_adds: int = Field(description="Of convolutions and matrix products.")
    uncounted: list[str] = Field(description="The operators whose multiply-adds are missing.")
    networks_ms: float = Field(description="The time in those networks.")
    total_ms: float = Field(description="All of this end's time, with its codec, channel code and modem.")


class MethodComplexity(BaseModel):
    name: str
    size: str = Field(description="Of the source that rx returns, if it returns one.")
    tx: EndComplexity | None = Field(description="Null if nothing was sent.")
    rx: EndComplexity | None = Field(description="Null if the source was lost.")
    reason: str | None = Field(description="Why it was lost.")


class Complexity(BaseModel):
    """It prints as a table, and shows as one in a notebook."""

    methods: list[MethodComplexity]
    at: str = Field("", description="The swept field's value.")
    cpu: str
    provider: str = Field(description="ONNX Runtime's, which ran the networks.")
    threads: int = Field(description="At most.")
    repeats: int = Field(description="Each time is the median of so many transmissions.")

    def to_latex(self) -> str:
        """A `tabular` for the booktabs package, one column wide, with the remarks as comments."""

        def line(cells: list[str]) -> str:
            return " & ".join(cells) + r" \\"

        lines = [f"% {remark}" for remark in self._remarks()]
        lines += [
            r"{\footnotesize\setlength{\tabcolsep}{3pt}%",
            r"\begin{tabular}{@{}lrrrrrr@{}}",
            r"\toprule",
        ]
        lines += [
            line(["", *(rf"\multicolumn{{2}}{{c}}{{{FIGURES[figure]}}}" for figure in IN_PRINT)]),
            r"\cmidrule(lr){2-3} \cmidrule(lr){4-5} \cmidrule(l){6-7}",
            line(["Method", *["Enc.", "Dec."] * len(IN_PRINT)]),
            r"\midrule",
        ]
        for name, *cells in self._rows(IN_PRINT):
            wrapped = tex.boxed(name, NAME_PT).code
            lines.append(
                line([wrapped, *("--" if cell == NONE else cell.replace("<", "$<$") for cell in cells)])
            )
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", ""])

    def __repr__(self) -> str:
        return "\n".join([self._summary().text(), *self._remarks()])

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return self._summary().html()

    def _summary(self) -> Summary:
        header = ["Method", *(f"{end} {title}" for title in FIGURES.values() for end in ("tx", "rx"))]
        return Summary("", header, header, self._rows(tuple(FIGURES)), self._remarks())

    def _rows(self, figures: tuple[str, ...]) -> list[list[str]]:
        return [
            [
                escape_controls(each.name),
                *(_cell(end, name) for name in figures for end in (each.tx, each.rx)),
            ]
            for each in self.methods
        ]

    def _remarks(self) -> list[str]:
        sizes = {each.name: each.size for each in self.methods if each.size}
        alike = len(set(sizes.values())) == 1
        size = ", ".join(
            {*sizes.values()} if alike else (f"{size} for {name}" for name, size in sizes.items())
        )
        remarks = [
            f"For one source{f' of {size}' * bool(size)}{f', at {self.at}' * bool(self.at)}. "
            "Time includes the codec, the channel code and the modem.",
            "Only networks that semlink runs as ONNX graphs are counted; a dash means none.",
            f"Medians of {self.repeats} warm runs on {self.cpu} ({self.provider}), "
            f"on up to {self.threads} thread{'s' * (self.threads > 1)}.",
        ]
        for each in self.methods:
            remarks += [] if each.rx else [f"{each.name} lacks figures, as {each.reason}."]
            if uncounted := sorted({name for end in (each.tx, each.rx) if end for name in end.uncounted}):
                remarks.append(f"The multiply-adds of {each.name} lack those of {', '.join(uncounted)}.")
        return list(map(escape_controls, remarks))


def _cell(end: EndComplexity | None, figure: str) -> str:
    """To three digits, and at most three decimals."""
    if end is None:
        return "lost"
    value = getattr(end, figure) / UNITS.get(figure, 1)
    if value < 0.001:
        return "<0.001" if value else NONE
    return f"{value:,.{min(max(2 - math.floor(math.log10(value)), 0), 3)}f}"
