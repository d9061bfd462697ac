"""Receipts, their proofs, the scores that they make, and disclosing them."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import islice

from ._answers import Issued, refusal_in
from ._documents import sign_document
from ._errors import Refusal, require
from ._json import parse_json
from ._proofs import LogKey, verify_inclusion
from ._receipts import Attestation, Receipt
from ._session import Session
from ._text import base64, now, rfc3339
from .proto.ledger.v1.ledger_pb2 import AppendRequest, GetEntryRequest, GetEvidenceRequest
from .proto.scoring.v1.scoring_pb2 import (
    GetReputationRequest,
    GetTrustRequest,
    GetTrustResponse,
    Reputation,
    Window,
)

# So many receipts of the largest size are also within a batch's 3 MiB.
_BATCH = 1000
# A package is of no use once its statement is too old.
_DISCLOSURE_LIFETIME = timedelta(minutes=5)


class Evidence(Session):
    async def issue(self, attestation: Attestation) -> Issued:
        """Signs and logs one receipt. The key must be approved for its category."""
        (result,) = await self.issue_many([attestation])
        if isinstance(result, Refusal):
            raise result
        return result

    async def issue_many(self, attestations: Iterable[Attestation]) -> list[Issued | Refusal]:
        """Signs and logs any number of receipts, in batches. A bad one fails alone, in its place in the list.

        If this raises, some may be logged. Pass the same attestations again: none is logged twice.
        """
        results: list[Issued | Refusal] = []
        rest = iter(attestations)
        while batch := [self._signed(attestation) for attestation in islice(rest, _BATCH)]:
            documents = [receipt.document for receipt in batch if isinstance(receipt, Receipt)]
            answers = (await self._call(AppendRequest(documents=documents))).results if documents else []
            counts = f"the ledger gave {len(answers)} results for {len(documents)} documents"
            require(len(answers) == len(documents), "INTERNAL", counts)
            appended = iter(answers)
            for receipt in batch:
                if isinstance(receipt, Refusal):
                    results.append(receipt)
                elif (answer := next(appended)).HasField("refusal"):
                    results.append(refusal_in(answer.refusal))
                else:
                    results.append(Issued(answer.index, receipt))
        return results

    def _signed(self, attestation: Attestation) -> Receipt | Refusal:
        try:
            return attestation.sign(self._key)
        except Refusal as refusal:
            return refusal

    async def prove(self, receipt: Receipt) -> str:
        """The tlog-proof that a receipt is logged, checked against the mesh's log key."""
        proof: str = (await self._call(GetEntryRequest(issuer=receipt.issuer, id=receipt.id))).proof
        verify_inclusion(receipt.document, proof, [LogKey.parse((await self.mesh()).log_key)])
        return proof

    async def reputation(self, category: str, *, subject: str | None = None) -> Reputation:
        """The long record in one category, of this key unless another is named. `UNPROVEN` scores 0."""
        require(category, "ARGUMENT_INVALID", "`category` must name one")
        request = GetReputationRequest(subject=self.did if subject is None else subject, category=category)
        reputation: Reputation = (await self._call(request)).reputations[0]
        return reputation

    async def trust(
        self, window: timedelta = timedelta(minutes=5), *, subject: str | None = None
    ) -> GetTrustResponse:
        """Recent conduct, of this key unless another is named. With no evidence it scores 0."""
        span = Window(millis=window // timedelta(milliseconds=1))
        request = GetTrustRequest(subject=self.did if subject is None else subject, window=span)
        trust: GetTrustResponse = await self._call(request)
        return trust

    async def disclose(self, audience: str, *, proofs: bool = True) -> bytes:
        """This agent's record as a package, good for 5 minutes, for a join at `MESH/worlds/SLUG`.

        A mesh that does not know this one's log refuses its checkpoint, so leave out the `proofs` there.
        """
        evidence = await self._call(GetEvidenceRequest())
        package = {
            "schema": "trustmesh.disclosure.v1",
            "audience": audience,
            "expiresAt": rfc3339(now() + _DISCLOSURE_LIFETIME),
            "receipts": [parse_json(proven.entry.document) for proven in evidence.receipts],
            "statement": parse_json(evidence.statement),
        }
        if proofs:
            package["checkpoint"] = evidence.checkpoint
            package["proofs"] = [
                {"receipt": at, "leafIndex": proven.entry.index, "hashes": [*map(base64, proven.hashes)]}
                for at, proven in enumerate(evidence.receipts)
            ]
        return sign_document(self._key, package)
