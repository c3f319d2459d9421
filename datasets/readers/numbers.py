"""Numbers as spreadsheets and NumPy write them."""

import re
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from ...core.errors import InputError
from .files import quote

SPACED = r"^[-+]?\d{1,3}([ '\x{a0}\x{202f}]\d{3})+([.,]\d+)?$"  # 1 234 567
DOTTED = r"^[-+]?\d{1,3}(\.\d{3}){2,}$"  # 1.234.567
COMMA_THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
COMMA_DECIMALS = r"^[-+]?\d+,\d+$"
MARKED = "|".join([SPACED, DOTTED, COMMA_THOUSANDS, COMMA_DECIMALS])
EXPONENT = r"^\d(?:\.(\d+))?[eE]\+(0\d|1[0-4])$"  # small enough for a float to be exact


def without_marks(texts: pa.Array) -> pa.Array:
    """Without separators of thousands, and with a point for a decimal comma."""

    def like(pattern: str) -> pa.Array:
        return pc.match_substring_regex(texts, pattern)

    if not pc.any(like(MARKED)).as_py():
        return texts
    texts = pc.if_else(like(SPACED), pc.replace_substring_regex(texts, r"[^-+.,\d]", ""), texts)
    if pc.any(like(DOTTED)).as_py():
        grouped = like(r"^[-+]?\d{1,3}(\.\d{3})+$")
        texts = pc.if_else(grouped, pc.replace_substring(texts, ".", ""), texts)
    thousands, decimals = like(COMMA_THOUSANDS), like(COMMA_DECIMALS)
    only_thousands = pc.any(pc.and_not(thousands, decimals)).as_py()
    only_decimals = pc.any(pc.and_not(decimals, thousands)).as_py()
    if only_thousands != only_decimals:
        return pc.replace_substring(texts, ",", "." if only_decimals else "")
    if len(unclear := texts.filter(thousands)):
        raise InputError(
            f"The comma in {quote(unclear[0])} may mark thousands or decimals. Save that column "
            "without commas."
        )
    return texts


def without_exponents(ids: pa.Array) -> pa.Array:
    """1.20e+02 is 120, since it has a digit for each place. 1.2e+02 may be a rounded 123."""
    if not pc.any(pc.match_substring_regex(ids, EXPONENT)).as_py():
        return ids

    def plain(text: str) -> str:
        match = re.match(EXPONENT, text)
        return f"{Decimal(text):f}" if match and len(match[1] or "") >= int(match[2]) else text

    return pa.array(map(plain, ids.to_pylist()), ids.type)
