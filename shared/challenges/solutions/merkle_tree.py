import hashlib
import json

RULES = json.loads("{}")


def digest(prefix: int, data: bytes) -> bytes:
    return hashlib.sha256(bytes([prefix]) + data).digest()


def parent(pair: list[bytes]) -> bytes:
    return digest(RULES["nodePrefix"], pair[0] + pair[1]) if len(pair) == 2 else pair[0]


def solve(leaves: list[str], index: int) -> dict[str, object]:
    provable = 0 <= index < len(leaves)
    level = [digest(RULES["leafPrefix"], leaf.encode()) for leaf in leaves]
    proof = []
    while len(level) > 1:
        if len(level) % 2 and RULES["oddNode"] != "promote":
            level.append(level[-1] if RULES["oddNode"] == "duplicate" else bytes(32))
        if provable and index ^ 1 < len(level):
            side = "left" if index % 2 else "right"
            proof.append({"side": side, "hash": level[index ^ 1].hex()})
        level = [parent(level[i : i + 2]) for i in range(0, len(level), 2)]
        index //= 2
    root = level[0] if level else hashlib.sha256().digest()
    return {"root": root.hex(), "proof": proof if provable else None}
