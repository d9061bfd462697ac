import json

RULES = json.loads("{}")

# Levels count in parts of a token, so that a smooth refill stays a whole number.
TOKEN: int = RULES["refillMs"]
STEP_MS: int = RULES["refillMs"] if RULES["stepped"] else 1
GAIN: int = RULES["refillTokens"] * STEP_MS


class Bucket:
    def __init__(self, time: int) -> None:
        self.last_step = time
        self.level: int = RULES["initial"] * TOKEN

    def take(self, time: int, cost: int) -> int:
        if cost > RULES["capacity"]:
            return -1
        steps = (time - self.last_step) // STEP_MS
        self.last_step += steps * STEP_MS
        self.level = min(self.level + steps * GAIN, RULES["capacity"] * TOKEN)
        if self.level >= cost * TOKEN:
            self.level -= cost * TOKEN
            return 0
        if RULES["denialEmpties"]:
            self.level = 0
        steps_needed = (cost * TOKEN - self.level + GAIN - 1) // GAIN
        return self.last_step + steps_needed * STEP_MS - time


def solve(requests: list[tuple[int, str, int]]) -> list[int]:
    buckets: dict[str, Bucket] = {}
    return [
        buckets.setdefault(client, Bucket(time)).take(time, cost)
        for time, client, cost in requests
    ]
