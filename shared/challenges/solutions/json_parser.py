import json
import re
from collections.abc import Iterator

RULES = json.loads("{}")

SPACE = re.compile(rf"(?:[ \t\n\r]|{RULES['comment']}[^\n]*)*")
NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
DOUBLE = re.compile(r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"')
SINGLE = re.compile(r"'(?:[^'\\\x00-\x1f]|\\['\"\\/bfnrt]|\\u[0-9a-fA-F]{4})*'")
ESCAPE = re.compile(r"\\(u....|.)")
ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
WORDS = {"null": None, "true": True, "false": False}


def unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if code[0] == "u" else ESCAPES.get(code, code)


class Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.match(SPACE)

    def match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        token = found[0] if found else ""
        self.at += len(token)
        return token

    def token(self, pattern: re.Pattern[str]) -> str:
        token = self.match(pattern)
        self.match(SPACE)
        return token

    def eat(self, token: str) -> bool:
        if not self.text.startswith(token, self.at):
            return False
        self.at += len(token)
        self.match(SPACE)
        return True

    def check(self, holds: object) -> None:
        if not holds:
            raise ValueError(self.at)

    def string(self) -> str:
        token = self.token(DOUBLE)
        if not token and RULES["singleQuotes"]:
            token = self.token(SINGLE)
        self.check(token)
        units = ESCAPE.sub(unescape, token[1:-1])
        return units.encode("utf-16", "surrogatepass").decode("utf-16")

    def items(self, close: str, depth: int) -> Iterator[None]:
        """Pauses wherever an item is due."""
        self.check(depth < RULES["maxDepth"])
        if self.eat(close):
            return
        yield
        while not self.eat(close):
            self.check(self.eat(","))
            if RULES["trailingCommas"] and self.eat(close):
                return
            yield

    def members(self, depth: int) -> dict[str, object]:
        members: dict[str, object] = {}
        for _ in self.items("}", depth):
            key = self.string()
            self.check(self.eat(":"))
            value = self.value(depth + 1)
            self.check(key not in members or RULES["repeatedKeys"] != "invalid")
            if key not in members or RULES["repeatedKeys"] == "last":
                members[key] = value
        return members

    def value(self, depth: int) -> object:
        if self.eat("["):
            return [self.value(depth + 1) for _ in self.items("]", depth)]
        if self.eat("{"):
            return self.members(depth)
        for word, value in WORDS.items():
            if self.eat(word):
                return value
        number = self.token(NUMBER)
        return float(number) if number else self.string()


def solve(text: str) -> dict[str, object]:
    parser = Parser(text)
    try:
        value = parser.value(0)
        parser.check(parser.at == len(text))
    except ValueError:
        return {"ok": False}
    return {"ok": True, "value": value}
