"""The one form of everything signed: a JSON object with `schema`, `issuer`, `issuedAt` and `signature`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ._errors import Refusal, require
from ._json import canonical, parse_json
from ._keys import Key, key_of, signed_by
from ._text import base64url, from_base64, millis, now, rfc3339

Rule = Callable[[Any], object]
"""Raises a refusal unless the value will do for its field."""


def new_id() -> str:
    """A fresh `id` for a document or a request."""
    return os.urandom(16).hex()


def sign_document(key: Key, fields: Mapping[str, Any]) -> bytes:
    """The canonical bytes of these fields, signed. The `issuer` is the key, and `issuedAt` is now if left out."""
    unsigned = {"issuedAt": rfc3339(now()), **fields, "issuer": key.did}
    unsigned.pop("signature", None)
    return canonical(unsigned | {"signature": base64url(key.sign(canonical(unsigned)))})


def text(check: Callable[[str], object] = str) -> Rule:
    def rule(value: Any) -> None:
        require(isinstance(value, str), "DOCUMENT_INVALID", f"{value!r} is not a string")
        check(value)

    return rule


def number(least: float, most: float, *, whole: bool = False) -> Rule:
    def rule(value: Any) -> None:
        fits = type(value) in (int, float) and least <= value <= most and not (whole and value % 1)
        kind = "a whole number" if whole else "a number"
        require(fits, "DOCUMENT_INVALID", f"{value!r} is not {kind} from {least} to {most}")

    return rule


def members(each: Rule) -> Rule:
    def rule(value: Any) -> None:
        require(isinstance(value, dict), "DOCUMENT_INVALID", f"{value!r} is not an object")
        for member in value.values():
            each(member)

    return rule


def nullable(rule: Rule) -> Rule:
    return lambda value: value is None or rule(value)


def anything(_: Any) -> None:
    pass


KEY, TIME = text(key_of), text(millis)


@dataclass(frozen=True)
class Schema:
    """What one kind of document holds, besides the common fields."""

    name: str
    required: Mapping[str, Rule]
    optional: Mapping[str, Rule] = field(default_factory=dict)
    max_bytes: int = 65_535
    whole: Rule = anything
    """The rules that span several fields."""

    def read(self, source: bytes | str) -> tuple[dict[str, Any], bytes]:
        """The fields and the canonical bytes of a well-formed document. Its signature is not checked."""
        fields = parse_json(source)
        require(isinstance(fields, dict), "DOCUMENT_INVALID", "a document is a JSON object")
        schema, document = fields.get("schema"), canonical(fields)
        require(isinstance(fields.get("schema", ""), str), "DOCUMENT_INVALID", "`schema` is not a string")
        require(schema == self.name, "SCHEMA_UNSUPPORTED", f"the schema is {schema!r}; expected {self.name}")
        past = f"canonical bytes of the document: {len(document)} is past the limit of {self.max_bytes}"
        require(len(document) <= self.max_bytes, "LIMIT_EXCEEDED", past)

        required = {"schema": anything, "issuer": KEY, "issuedAt": TIME, "signature": text(), **self.required}
        for name in required:
            require(name in fields, "DOCUMENT_INVALID", f"missing field `{name}`")
        for name, value in fields.items():
            if (rule := required.get(name) or self.optional.get(name)) is None:
                raise Refusal("DOCUMENT_INVALID", f"unknown field {name!r}")
            try:
                rule(value)
            except Refusal as refusal:
                raise Refusal("DOCUMENT_INVALID", f"`{name}`: {refusal.message}") from None
        self.whole(fields)
        return fields, document

    def verify(self, source: bytes | str) -> tuple[dict[str, Any], bytes]:
        """The same, of a document that its issuer has signed."""
        fields, document = self.read(source)
        unsigned = dict(fields)
        issuer, signature = fields["issuer"], from_base64(unsigned.pop("signature"), url=True)
        good = signed_by(issuer, canonical(unsigned), signature)
        require(good, "SIGNATURE_INVALID", f"{issuer} did not sign this {self.name} as it stands")
        return fields, document
