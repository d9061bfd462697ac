"""Ed25519 verification by the rule of ZIP-215, which is the mesh's."""

from hashlib import sha512

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

P = 2**255 - 19
ORDER = 2**252 + 27742317777372353535851937790883648493
_D = -121665 * pow(121666, -1, P) % P

# Projective coordinates (X, Y, Z) on -x² + y² = 1 + d·x²y². Nothing here is secret, so timing does not matter.
Point = tuple[int, int, int]


def _point(encoded: bytes) -> Point:
    """Takes every spelling of a point, canonical or not; raises `ValueError` off the curve."""
    odd, y = divmod(int.from_bytes(encoded, "little"), 2**255)
    square = (y * y - 1) * pow(_D * y * y + 1, -1, P) % P
    x = pow(square, (P + 3) // 8, P)
    if x * x % P != square:
        x = x * pow(2, (P - 1) // 4, P) % P
    if x * x % P != square:
        raise ValueError("not a point")
    return (x if x % 2 == odd else -x), y, 1


def _add(left: Point, right: Point) -> Point:
    z, x, y = left[2] * right[2] % P, left[0] * right[0] % P, left[1] * right[1] % P
    zz, dxy, crossed = z * z % P, _D * x * y % P, (left[0] * right[1] + left[1] * right[0]) % P
    return z * (zz - dxy) * crossed % P, z * (zz + dxy) * (y + x) % P, (zz - dxy) * (zz + dxy) % P


def _times(scalar: int, point: Point) -> Point:
    total = (0, 1, 1)
    for bit in f"{scalar:b}":
        total = _add(total, total)
        if bit == "1":
            total = _add(total, point)
    return total


_BASE = _point((4 * pow(5, -1, P) % P).to_bytes(32, "little"))


def verifies(key: bytes, message: bytes, signature: bytes) -> bool:
    response = int.from_bytes(signature[32:], "little")
    if len(signature) != 64 or response >= ORDER:
        return False
    try:
        Ed25519PublicKey.from_public_bytes(key).verify(signature, message)
    except InvalidSignature:
        # OpenSSL does not multiply by the cofactor, so it refuses some that the mesh has logged.
        return _verifies_with_cofactor(key, message, signature[:32], response)
    return True


def _verifies_with_cofactor(key: bytes, message: bytes, commitment: bytes, response: int) -> bool:
    challenge = int.from_bytes(sha512(commitment + key + message).digest(), "little") % ORDER
    try:
        claimed = _add(_point(commitment), _times(challenge, _point(key)))
    except ValueError:
        return False
    x, y, z = _times(8, _add(claimed, _times(ORDER - response, _BASE)))
    return x == 0 and y == z
