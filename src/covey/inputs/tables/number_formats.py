"""What a cell's number format says of its number: a unit, a percentage, or a code."""

import re
from dataclasses import dataclass
from functools import lru_cache

from covey.inputs.tables.cells import UNIT

# ECMA-376, 18.8.30 and 18.8.31. A file gives only the id of a built-in format.
_BUILT_IN = {9: "0%", 10: "0%"} | dict.fromkeys((5, 6, 7, 8, 42, 44), "$0")
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]'
    r"|\[[^\]]*\]|[_*]."  # a colour or a condition; padding as wide as the next character
    r"|(?P<bare>.)"
)


@dataclass(frozen=True, eq=False)
class NumberFormat:
    code: str | int = ""  # as the workbook has it: a pattern, or the id of a built-in one
    unit: str = ""  # the currency or per cent sign
    is_percentage: bool = False  # shows 0.12 as 12%, where a literal sign would give 0.12%
    digit_prefixes: tuple[str, ...] = ()  # what stands before each digit of a code like 000-000

    def amount(self, value: float) -> float:
        """The number that is shown, before it is rounded."""
        return float(f"{100 * value:.15g}") if self.is_percentage else value

    def text(self, value: float) -> str:
        if self.digit_prefixes and value >= 0 and value % 1 == 0:
            digits = f"{value:.0f}".zfill(len(self.digit_prefixes))
            first = len(digits) - len(self.digit_prefixes) + 1
            pairs = zip(self.digit_prefixes, [digits[:first], *digits[first:]], strict=True)
            return "".join(prefix + digit for prefix, digit in pairs)
        text = repr(self.amount(value)).removesuffix(".0")
        return f"{text}%" if self.unit == "%" else text


GENERAL = NumberFormat()


@lru_cache(maxsize=1024)
def number_format(code: str | int) -> NumberFormat:
    """Parses a format's first section, which is that of positive numbers."""
    pattern = code if isinstance(code, str) else _BUILT_IN.get(code, "")
    symbols, currency, literals = "", "", [""]  # a literal before each 0, and one after the last
    for token in _TOKEN.finditer(pattern):
        if (bare := token["bare"] or "") == ";":
            break
        currency = currency or (token["currency"] or "").strip()
        symbols += bare
        if bare == "0":
            literals.append("")
        else:
            literals[-1] += token["quoted"] or token["escaped"] or bare
    sign = UNIT.search(" ".join(literals))
    unit = currency or (sign[0] if sign else "")
    is_code = not unit and not literals[-1] and re.fullmatch(r"[-() ]*(0[-() ]*){2,}", symbols)
    return NumberFormat(code, unit, "%" in symbols, tuple(literals[:-1]) if is_code else ())
