import json

RULES = json.loads("{}")


def say(number: int) -> str:
    words = [row["word"] for row in RULES["words"] if number % row["divisor"] == 0]
    return str(RULES["separator"].join(words) or number)


def solve(first: int, last: int) -> list[str]:
    return [say(number) for number in range(first, last + 1)]
