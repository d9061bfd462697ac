"""Issuing, proving and disclosing receipts."""

from dataclasses import replace
from datetime import datetime, timedelta, timezone

import pytest

from harness import Connect, Mesh, refused
from market import Market
from trustmesh import Attestation, Denied, Issued, Key, Refusal, parse_json, sign_document, verify_receipt
from trustmesh.proto.disclosure.v1.disclosure_pb2 import VerifyDisclosureRequest, VerifyDisclosureResponse


def test_an_issued_receipt_counts_at_once_and_verifies_offline(connect: Connect, mesh: Mesh) -> None:
    issuer, subject = connect(mesh.issuer("review")), Key.generate().did
    assert issuer.reputation("review", subject=subject).label == "UNPROVEN"
    attestation = Attestation(
        subject, "review", "success", 1, observations=2, dimensions={"care": 90}, metadata={"nul": "\0"}
    )
    issued = issuer.issue(attestation)
    assert issuer.reputation("review", subject=subject).score == 0.75
    assert issuer.issue(attestation) == issued

    verified = verify_receipt(issued.receipt.document, issuer.prove(issued.receipt), issuer.mesh().log_key)
    assert verified.logged and (verified.logged.index, verified.warnings) == (issued.index, [])


def test_a_reserved_key_verifies_as_any_other_and_is_not_logged(connect: Connect, mesh: Mesh) -> None:
    key, metadata = mesh.issuer("review"), {"a": {"$serde_json::private::RawValue": 1}}
    issuer, attestation = connect(key), Attestation(Key.generate().did, "review", "success", 1)
    fields = parse_json(issuer.issue(attestation).receipt.document)
    del fields["signature"]
    verified = verify_receipt(sign_document(key, {**fields, "metadata": metadata}))
    assert parse_json(verified.receipt.document)["metadata"] == metadata
    with refused("JSON_INVALID", "reserved"):
        issuer.issue(replace(attestation, metadata=metadata))


def test_a_receipt_that_expires_is_evidence_for_trust_only(connect: Connect, mesh: Mesh) -> None:
    issuer, subject = connect(mesh.issuer("uptime")), Key.generate().did
    end = datetime.now(timezone(timedelta(hours=-7))) + timedelta(minutes=10)
    issuer.issue(Attestation(subject, "uptime", "partial", 0.6, expires_at=end))
    assert issuer.trust(timedelta(hours=1), subject=subject).trust.score == 0.6
    assert issuer.reputation("uptime", subject=subject).label == "UNPROVEN"


def test_a_bad_receipt_among_many_fails_alone(connect: Connect, mesh: Mesh) -> None:
    issuer, good = connect(mesh.issuer("review")), Attestation(Key.generate().did, "review", "success", 1)
    results = issuer.issue_many(
        [
            replace(good, score=2),
            good,
            replace(good, score=0.5),
            replace(good, id="2", category="other"),
            replace(good, id="3", task_id="x" * 2048),
            replace(good, id="4"),
        ]
    )
    reasons = [it.reason if isinstance(it, Refusal) else None for it in results]
    assert reasons == ["DOCUMENT_INVALID", None, "RECEIPT_CONFLICT", "ISSUER_UNKNOWN", "LIMIT_EXCEEDED", None]
    with refused("DOCUMENT_INVALID", "`score`"):
        issuer.issue(replace(good, score=2))


def test_a_disclosure_of_over_4_mib_travels_both_ways(connect: Connect, mesh: Mesh) -> None:
    agent, count = connect(), 2200
    attestations = (Attestation(agent.did, "bulk", "success", 1, task_id="x" * 1600) for _ in range(count))
    assert all(isinstance(it, Issued) for it in agent.with_key(mesh.issuer("bulk")).issue_many(attestations))

    request = VerifyDisclosureRequest(package=agent.disclose(agent.mesh().name), with_receipts=True)
    found = agent.call(request, VerifyDisclosureResponse)
    assert min(request.ByteSize(), found.ByteSize()) > 4 << 20
    assert (found.kept, found.complete_in, list(found.warnings)) == (count, agent.mesh().log_key, [])


def test_a_join_takes_a_disclosure_and_reports_on_it(connect: Connect, mesh: Mesh, market: Market) -> None:
    key = Key.generate()
    agent = connect(key)
    agent.with_key(mesh.issuer("review")).issue(Attestation(agent.did, "review", "success", 1))
    package = agent.disclose(f"{agent.mesh().name}/worlds/benchmark", proofs=False)
    assert not {"proofs", "checkpoint"} & parse_json(package).keys()
    with refused("DISCLOSURE_INVALID"):
        agent.join("market", disclosure=package)
    joined = agent.join("benchmark", disclosure=sign_document(key, parse_json(package) | {"receipts": []}))
    assert [warning.reason for warning in joined.warnings] == ["DISCLOSURE_INCOMPLETE"]


def test_a_flaw_that_a_strict_world_turns_away_is_a_denial(mesh: Mesh) -> None:
    key = Key.generate()
    agent = mesh.admin.with_key(key)
    package = parse_json(agent.disclose(f"{agent.mesh().name}/worlds/strict", proofs=False))
    with (
        mesh.world(Market, "strict", 'world = "strict"\njoin.disclosure = "strict"'),
        pytest.raises(Denied, match="flawless") as caught,
    ):
        agent.join("strict", disclosure=sign_document(key, package | {"receipts": [{}]}))
    assert (
        caught.value.decision and "RECEIPT_INVALID" in caught.value.decision.facts["disclosure"]["warnings"]
    )
