"""Base64, times and saved files, read exactly as the mesh reads them."""

import re
from base64 import b64decode, b64encode
from datetime import date, datetime, timezone

from ._errors import Refusal, require

# Unicode's white space. Python's own notion adds four control characters.
SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

_TIME = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)T([01]\d|2[0-3]):([0-5]\d):([0-5]\d|60)(?:\.(\d{1,9}))?"
    r"(?:Z|([+-])([01]\d|2[0-5]):([0-5]\d))",
    re.ASCII | re.IGNORECASE,
)
# From 0000-01-01T00:00:00Z to 9999-12-30T22:00:00Z.
_SECONDS = range(-62_167_219_200, 253_402_207_201)


def base64(raw: bytes) -> str:
    return b64encode(raw).decode()


def base64url(raw: bytes) -> str:
    return b64encode(raw, b"-_").decode().rstrip("=")


def from_base64(text: str, *, url: bool = False) -> bytes:
    """The bytes of which `text` is the one spelling; empty if there are none."""
    try:
        raw = b64decode(text + "=" * (-len(text) % 4), b"-_" if url else None)
    except ValueError:
        return b""
    return raw if text == (base64url if url else base64)(raw) else b""


def restored(file: bytes | str) -> str:
    """A key or a proof as it was before an editor saved it."""
    try:
        text = (file.encode() if isinstance(file, str) else file).decode("utf-8-sig")
    except UnicodeError as error:
        raise Refusal("ARGUMENT_INVALID", f"not UTF-8: {error}") from None
    return "".join(f"{line.rstrip(SPACE)}\n" for line in text.strip(SPACE).split("\n"))


def now() -> datetime:
    return datetime.now(timezone.utc)


def rfc3339(moment: datetime) -> str:
    require(moment.utcoffset() is not None, "ARGUMENT_INVALID", f"the time {moment} needs a time zone")
    return moment.astimezone(timezone.utc).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def millis(text: str) -> int:
    """An RFC 3339 time in Unix milliseconds. `datetime` lacks year 0, leap seconds and the widest offsets."""
    invalid = Refusal("ARGUMENT_INVALID", f"{text!r} is not an RFC 3339 time, such as 2027-01-02T09:00:00Z")
    if not (parts := _TIME.fullmatch(text)):
        raise invalid
    year, month, day, hour, minute, second = map(int, parts.groups()[:6])
    fraction, sign, *offset = parts.groups("0")[6:]
    try:
        # The calendar repeats after 400 years, which are 146,097 days.
        days = (date(year % 400 + 2000, month, day) - date(1970, 1, 1)).days + (year // 400 - 5) * 146_097
    except ValueError:
        raise invalid from None
    ahead = (int(offset[0]) * 60 + int(offset[1])) * (-1 if sign == "-" else 1)
    seconds = ((days * 24 + hour) * 60 + minute - ahead) * 60 + min(second, 59)
    # Whole seconds are counted toward 1970, so a fraction of the one before the earliest is in range.
    if seconds + (seconds < 0 < int(fraction)) not in _SECONDS:
        raise invalid
    return seconds * 1000 + int(fraction.ljust(3, "0")[:3])
