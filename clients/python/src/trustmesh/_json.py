"""Strict JSON in, RFC 8785 canonical bytes out."""

import json
import math
import re
from decimal import Decimal
from typing import Any

import rfc8785

from ._errors import Refusal

NESTING = 64
_STRING_OR_BRACKET = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|[][{}]')
_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1}


def _double(literal: str) -> float:
    value = float(literal)
    if not math.isfinite(value):
        raise ValueError(f"the number {literal} is not finite")
    return value


def _integer(literal: str) -> float:
    value = _double(literal)
    if abs(value) < 2**53:
        return int(value)
    # `repr` gives the shortest digits that name the double, as canonical form does.
    if Decimal(repr(value)) != Decimal(literal):
        raise ValueError(f"the integer {literal} would become {value:.0f}; send it as a string")
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key!r} is repeated")
        members[key] = value
    return members


_STRICT = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=_double, parse_int=_integer, parse_constant=_double
)
_PLAIN = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def _check_nesting(text: str) -> None:
    """Comes before decoding, which overflows the stack where another library has raised the recursion limit."""
    if text.count("[") + text.count("{") > NESTING:
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(text):
            depth += _STEPS.get(token[0], 0)
            if depth > NESTING:
                raise Refusal("LIMIT_EXCEEDED", f"nested more than {NESTING} deep")


def parse_json(source: bytes | str) -> Any:
    """Reads JSON as the mesh does, refusing what two readers could read differently.

    Every number is a double, so an integer from 2**53 on is given as a `float`.
    """
    try:
        text = (source.encode() if isinstance(source, str) else source).decode().removeprefix("\ufeff")
        _check_nesting(text)
        value = _STRICT.decode(text)
        if "\\u" in text:
            # The decoder lets an escaped lone surrogate through, and UTF-8 does not.
            spelled(value)
    except ValueError as error:
        raise Refusal("JSON_INVALID", str(error)) from None
    return value


def canonical(value: Any) -> bytes:
    """The RFC 8785 bytes of a value."""
    try:
        return rfc8785.dumps(value)
    except (ValueError, RecursionError) as error:
        raise Refusal("JSON_INVALID", str(error)) from None


def spelled(value: object) -> bytes:
    """Some spelling of a value, for a reader that makes it canonical. It is several times faster."""
    try:
        return _PLAIN.encode(value).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Refusal("JSON_INVALID", str(error)) from None
