"""The Python client of a trustmesh gateway, and an offline verifier of its receipts.

A `Client` or an `AsyncClient` speaks for one key. It logs in and renews its token, tries again what is safe
to try again, and passes the log's size along, so that it always sees its own writes.

    with Client(Key.load("agent.pem"), Options("https://mesh.example.com")) as agent:
        agent.join("payments")
        paid = agent.act("payments", "payment.send", {"amount": 120})
"""

from ._answers import Acted, Checked, Decision, Event, Issued, Joined, Mesh
from ._clients import AsyncClient, Client
from ._documents import sign_document
from ._errors import ApprovalPending, Denied, Refusal, Unavailable
from ._json import canonical, parse_json
from ._keys import Key, signed_by
from ._options import Options
from ._proofs import Logged
from ._receipts import Attestation, Receipt, Verified, verify_receipt
from .proto.reasons import Reason

__all__ = [
    "Acted",
    "ApprovalPending",
    "AsyncClient",
    "Attestation",
    "Checked",
    "Client",
    "Decision",
    "Denied",
    "Event",
    "Issued",
    "Joined",
    "Key",
    "Logged",
    "Mesh",
    "Options",
    "Reason",
    "Receipt",
    "Refusal",
    "Unavailable",
    "Verified",
    "canonical",
    "parse_json",
    "sign_document",
    "signed_by",
    "verify_receipt",
]
