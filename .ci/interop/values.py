"""Seeded JSON values, weighted toward the places where canonicalizers differ."""

import math
import struct
from random import Random

MAX_SAFE_INTEGER = 2**53 - 1

# Control characters, ASCII, and the ranges on each side of the surrogates, where UTF-8 and UTF-16 orders part.
CHARACTERS = [(0, 0x1F), (0x20, 0x7F), (0x80, 0xD7FF), (0xE000, 0xFFFF), (0x10000, 0x10FFFF)]
KEYS = ["", "0", "2", "10", "-1", "1e3", "__proto__", "toJSON", "\u2028", "\ufb33", "\U0001f600"]


def text(dice: Random) -> str:
    return "".join(chr(dice.randint(*dice.choice(CHARACTERS))) for _ in range(dice.randrange(8)))


def number(dice: Random) -> float:
    any_double: float = struct.unpack("d", dice.randbytes(8))[0]
    # The notation changes at 1e-6 and at 1e21.
    power = float(f"1e{dice.randint(-9, 24)}")
    magnitudes = [
        any_double if math.isfinite(any_double) else 0.0,
        math.nextafter(power, dice.choice([0, power, math.inf])),
        dice.random() * power,
        math.ldexp(1, dice.randint(-1074, 1023)),
        round(dice.random(), 4),
        float(dice.randrange(3)),
        dice.randint(0, MAX_SAFE_INTEGER) >> dice.randrange(53),
    ]
    return dice.choice(magnitudes) * dice.choice([1, -1])


def value(dice: Random, depth: int = 3) -> object:
    match dice.randrange(7 if depth else 4):
        case 0:
            return dice.choice([None, True, False])
        case 1:
            return text(dice)
        case 2 | 3:
            return number(dice)
        case 4:
            return [value(dice, depth - 1) for _ in range(dice.randrange(5))]
        case _:
            return members(dice, depth - 1)


def members(dice: Random, depth: int = 1) -> dict[str, object]:
    return {
        dice.choice([text(dice), dice.choice(KEYS)]): value(dice, depth) for _ in range(dice.randrange(6))
    }
