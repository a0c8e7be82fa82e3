"""Keeps a figure in a page equal to a constant in src/.

The page has `80%<!-- thresholds.kFullyBusy -->`: a number, its unit if it has one, and with no space between, a comment
that names the constant's file (without its folder and suffix) and the constant. The comment may do arithmetic.
"""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from functools import cache

from manual import ROOT, PageError
from manual.markdown import outside_code

# In the source's own units: shares from 0 to 1, seconds, bytes and hertz.
UNITS = {"%": 0.01, " ms": 1e-3, " s": 1, " minute": 60, " hour": 3600, " day": 86400, " °C": 1, " W": 1, " MHz": 1e6}
UNITS |= {" MiB": 2**20, " GiB": 2**30, " MB/s": 1e6, " GB/s": 1e9}
HAVE_A_PLURAL = (" minute", " hour", " day")
CHRONO_SECONDS = {"ms": 1e-3, "s": 1, "min": 60, "h": 3600}
OPERATORS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.LShift: lambda value, bits: value * 2**bits,
}
FIGURE = re.compile(
    rf"(?:(?P<number>\d+(?:,\d{{3}})*(?:\.\d+)?)(?P<unit>{'|'.join(UNITS)})?s?|(?<=\S))<!-- (?P<of>.*?) -->"
)


@cache
def source_of(file: str) -> str:
    return "".join(path.read_text() for suffix in ("h", "cpp") for path in ROOT.glob(f"src/**/{file}.{suffix}"))


def constant(file: str, name: str) -> float:
    values = re.findall(
        rf"(?<!const )\b(?:double|int|unsigned|size_t|uint64_t|Duration) {name} =\s*([^;]+);", source_of(file)
    )
    if len(values) != 1:
        raise PageError(f"{file}.{name}: src/**/{file}.h and .cpp define {name} {len(values)} times, and not once")
    return evaluate(values[0], file)


def evaluate(expression: str, file: str = "") -> float:
    """Of a page's comment, or of the C++ in `file`."""
    text = re.sub(r"\b(\d+)(ms|s|min|h)\b", lambda time: str(int(time[1]) * CHRONO_SECONDS[time[2]]), expression)
    text = re.sub(r"\w+\{(\d+)\}", r"\1", text)  # size_t{4}
    text = re.sub(r"\bk[KMG]iB\b", r"units.\g<0>", text.replace("threshold::", "thresholds.").replace("'", ""))

    def value(node: ast.expr) -> float:
        if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
            return node.value
        if isinstance(node, ast.BinOp) and type(node.op) in OPERATORS:
            return OPERATORS[type(node.op)](value(node.left), value(node.right))
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            return constant(node.value.id, node.attr)
        if isinstance(node, ast.Name) and file:
            return constant(file, node.id)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "round" and len(node.args) == 1:
            return round(value(node.args[0]))
        raise PageError(f"'{expression}' is not FILE.NAME, or arithmetic on such constants")

    try:
        return value(ast.parse(text, mode="eval").body)
    except SyntaxError:
        raise PageError(f"'{expression}' is not FILE.NAME, or arithmetic on such constants") from None


def in_unit(value: float, unit: str) -> str:
    scaled = value / UNITS.get(unit, 1)
    number = f"{scaled:,.0f}" if scaled >= 1e6 else f"{scaled:,.6g}"
    return number + unit + ("s" if unit in HAVE_A_PLURAL and number != "1" else "")


def refreshed(text: str) -> str:
    def figure(match: re.Match[str]) -> str:
        if not match["number"]:
            raise PageError(f"{match[0]} must follow a number, or a number and one of the units in {__file__}")
        return f"{in_unit(evaluate(match['of']), match['unit'] or '')}<!-- {match['of']} -->"

    return outside_code(text, lambda prose: FIGURE.sub(figure, prose))
