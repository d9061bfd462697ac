import json

RULES = json.loads("{}")


def solve(start: int, steps: list[list[int]], length: int, target: int) -> int | None:
    wanted = start - target if RULES["descending"] else target - start

    def count_below(height: int) -> int:
        low, high = 0, length
        while low < high:
            middle = (low + high) // 2
            if sum(middle // run * rise for run, rise in steps) < height:
                low = middle + 1
            else:
                high = middle
        return low

    first, end = count_below(wanted), count_below(wanted + 1)
    if first < end:
        return first if RULES["occurrence"] == "first" else end - 1
    return {"minusOne": -1, "null": None, "insertionPoint": -1 - first}[RULES["absent"]]
