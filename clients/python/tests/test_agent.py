"""Joining, acting and being denied."""

import asyncio
import pickle
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import Any

import grpc
import pytest
from eth_account import Account
from eth_account.messages import encode_defunct

from harness import Connect, Mesh, Relay, refused, until
from market import Market
from trustmesh import ApprovalPending, AsyncClient, Attestation, Client, Denied, Key, Refusal, parse_json
from trustmesh.proto.admission.v1 import admission_pb2 as admission
from trustmesh.proto.registry.v1.registry_pb2 import GetBindingRequest, GetBindingResponse
from trustmesh.proto.world.v1 import world_pb2 as world
from trustmesh.proto.world.v1.world_pb2_grpc import WorldServiceStub

APPROVER, OWNER = Key.generate(), Key.generate()
POLICY = f"""
world = "shop"
actions.buy = {{ severity = "low", limits = {{ amount = {{ max = 100 }} }} }}
actions.say = {{ severity = "low" }}
actions.plan = {{ severity = "medium" }}
actions.wire = {{ severity = "low", approvers = ["{APPROVER.did}"] }}
actions.refund = {{ severity = "low", agents = ["{OWNER.did}"] }}
"""


class Shop(Market):
    cut_after_acting: Relay | None = None

    def Act(self, request: world.ActRequest, context: grpc.ServicerContext) -> world.ActResponse:
        if "refuse" in (params := parse_json(request.params)):
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, params["refuse"])
        answer, relay, self.cut_after_acting = super().Act(request, context), self.cut_after_acting, None
        if relay:
            relay.cut()
        return answer

    def Leave(self, request: world.LeaveRequest, context: grpc.ServicerContext) -> world.LeaveResponse:
        return world.LeaveResponse(log_size=10**12)

    def orders_of(self, agent: Client) -> list[str]:
        return [request_id for did, request_id in self.orders if did == agent.did]


@pytest.fixture(scope="module")
def shop(mesh: Mesh) -> Iterator[Shop]:
    with mesh.world(Shop, "shop", POLICY) as shop:
        yield shop


@pytest.fixture
def agent(connect: Connect, shop: Shop) -> Client:
    agent = connect()
    agent.join("shop")
    return agent


def answer(approver: Client, agent: Client, *, approved: bool) -> None:
    def waiting() -> list[Any]:
        inbox = approver.call(admission.ListApprovalsRequest(), admission.ListApprovalsResponse).requests
        return [it.decision for it in inbox if agent.did.encode() in it.decision.document]

    until(waiting)
    (decision,) = waiting()
    digest = parse_json(decision.document)["request"]["action"]["paramsDigest"]
    fields = {"decision": decision.index, "agent": agent.did, "paramsDigest": digest, "approved": approved}
    approver.submit("trustmesh.approval.v1", fields)


def test_a_denial_carries_its_reason_what_is_missing_and_its_decision(
    connect: Connect, mesh: Mesh, market: Market
) -> None:
    agent = connect()
    with pytest.raises(Denied, match="no evidence in benchmark, where the world asks for 0.7") as caught:
        agent.join("market")
    denied = pickle.loads(pickle.dumps(caught.value))
    assert (denied.reason, denied.decision.verdict) == ("UNPROVEN", "deny")
    assert denied.decision.facts["reputation"] == {"benchmark": None}
    assert agent.did in str(mesh.as_admin("explain", denied.decision.id))


def test_a_request_id_acts_once_and_only_for_its_own_parameters(agent: Client, shop: Shop) -> None:
    first = agent.act("shop", "buy", {"amount": 5, "note": "é\U0001f600"})
    again = agent.act("shop", "buy", {"note": "é\U0001f600", "amount": 5.0}, request_id=first.request_id)
    assert first.result["of"] == {"amount": 5, "note": "é\U0001f600"}
    assert (again.result, again.decision) == (first.result, first.decision)
    with refused("GRANT_MISMATCH"):
        agent.act("shop", "buy", {"amount": 6}, request_id=first.request_id)
    assert shop.orders_of(agent) == [first.request_id]


def test_an_action_whose_answer_is_lost_happens_once(connect: Connect, shop: Shop, relay: Relay) -> None:
    agent = connect(url=f"https://{relay.address}")
    agent.join("shop")
    shop.cut_after_acting = relay
    acted = agent.act("shop", "buy", {"amount": 5})
    assert shop.orders_of(agent) == [acted.request_id]
    assert relay.connections == 2


def test_a_check_costs_nothing_and_a_real_try_shows_in_the_next_read(agent: Client) -> None:
    checked = agent.check("shop", "buy", {"amount": 500})
    assert not checked and checked.why and checked.why.reason == "PARAMETER_OVER_LIMIT"
    assert agent.check("shop", "buy", {"amount": 5}).facts["seated"]
    assert agent.check("shop") and agent.check("shop", "wire").verdict == "pending"
    assert agent.trust().label == "INSUFFICIENT_TRUST_DATA"
    with pytest.raises(Denied, match="the most is 100") as caught:
        agent.act("shop", "buy", {"amount": 500}, request_id="big")
    assert caught.value.request_id == "big"
    assert caught.value.decision and agent.log_size >= caught.value.decision.index + 2
    assert agent.trust().trust.score == 0.35


def test_evidence_opens_an_action_that_was_denied(agent: Client, mesh: Mesh) -> None:
    with refused("TRUST_UNPROVEN"):
        agent.act("shop", "plan")
    monitor = agent.with_key(mesh.issuer("uptime"))
    monitor.issue_many(Attestation(agent.did, "uptime", "success", 0.9) for _ in range(3))
    assert agent.act("shop", "plan").decision.facts["trust"]["score"] == 0.9


def test_a_worlds_refusal_is_no_denial_and_cannot_cite_anothers_decision(agent: Client) -> None:
    with pytest.raises(Refusal, match="sold out") as caught:
        agent.act("shop", "say", {"refuse": "sold out"})
    assert type(caught.value) is Refusal
    with pytest.raises(Refusal) as caught:
        agent.act("shop", "say", {"refuse": "no (decision 1)"})
    assert type(caught.value) is Refusal


def test_a_denial_cites_its_decision(agent: Client) -> None:
    with pytest.raises(Denied) as caught:
        agent.act("shop", "plan")
    denied = caught.value
    assert denied.decision and denied.message.endswith(f"(decision {denied.decision_index})")
    assert parse_json(denied.decision.document)["id"] == denied.decision_id


def test_a_waiting_action_goes_ahead_on_a_yes(agent: Client, connect: Connect, shop: Shop) -> None:
    with ThreadPoolExecutor() as pool:
        wiring = pool.submit(agent.act, "shop", "wire", {"amount": 7}, wait=True)
        answer(connect(APPROVER), agent, approved=True)
        assert [wiring.result().request_id] == shop.orders_of(agent)


def test_a_pending_action_never_happens_after_a_no(agent: Client, connect: Connect, shop: Shop) -> None:
    with pytest.raises(ApprovalPending) as caught:
        agent.act("shop", "wire")
    pending = caught.value
    assert pending.request_id and pending.decision and pending.decision.verdict == "pending"
    answer(connect(APPROVER), agent, approved=False)
    with refused("APPROVAL_REFUSED"):
        agent.await_approval("shop", pending.request_id)
    with refused("APPROVAL_REFUSED"):
        agent.act("shop", "wire", request_id=pending.request_id, wait=True)
    assert shop.orders_of(agent) == []


def test_a_grant_is_redeemed_by_the_resource(agent: Client, shop: Shop) -> None:
    grant = agent.decide("shop", "buy", {"amount": 5})
    redeem = admission.RedeemRequest(
        decision_id=grant.id, agent=agent.did, action="buy", params=b'{"amount":5}', idempotency_key="1"
    )
    assert [shop.client.call(redeem, admission.RedeemResponse).first for _ in range(2)] == [True, False]


def test_a_delegate_may_act(agent: Client) -> None:
    owner, until = agent.with_key(OWNER), datetime.now(timezone.utc) + timedelta(hours=1)
    owner.join("shop")
    assert not agent.check("shop", "refund")
    assert [it.verdict for it in owner.delegate("shop", ["refund"], agent.did, until)] == ["allow"]
    assert agent.act("shop", "refund").decision.facts["route"][0]["agent"] == owner.did
    with refused("ARGUMENT_INVALID", "needs a time zone"):
        owner.delegate("shop", ["refund"], agent.did, until.replace(tzinfo=None))


def test_leaving_frees_the_seat_whatever_size_the_world_claims(mesh: Mesh, shop: Shop) -> None:
    with Client(Key.generate(), replace(mesh.options, patience=0)) as agent:
        agent.join("shop")
        assert agent.state("shop") == "Welcome to the market."
        assert agent.leave("shop") == [] and agent.log_size < 10**12
        with refused("NOT_JOINED"):
            agent.act("shop", "say")


def test_a_wallet_is_bound_only_by_its_own_signature(connect: Connect) -> None:
    agent, wallet, other = connect(), Account.create(), Account.create()
    message, claim = encode_defunct(text=agent.wallet_message()), f"eip155:8453:{wallet.address}"
    with refused("WALLET_PROOF_INVALID"):
        agent.bind_wallet(claim, other.sign_message(message).signature.hex())
    agent.bind_wallet(claim, wallet.sign_message(message).signature)
    assert agent.call(GetBindingRequest(agent=agent.did), GetBindingResponse).wallet == wallet.address


@pytest.mark.parametrize("value", [float("nan"), 2**53 + 1, "\ud800", {1}, {1: 0, "1": 0}])
def test_parameters_that_could_be_misread_are_refused(mesh: Mesh, shop: Shop, value: object) -> None:
    with refused("JSON_INVALID"):
        mesh.admin.act("shop", "say", {"it": value})


def test_many_tasks_share_one_client(mesh: Mesh, shop: Shop) -> None:
    agent = AsyncClient(Key.generate(), mesh.options)

    async def buy() -> list[int]:
        async with agent:
            await agent.join("shop")
            acted = await asyncio.gather(*(agent.act("shop", "buy", {"amount": n}) for n in range(20)))
        return [it.result["of"]["amount"] for it in acted]

    assert asyncio.run(buy()) == list(range(20))


def test_the_example_world_takes_no_token_of_an_agent(mesh: Mesh, market: Market) -> None:
    with grpc.insecure_channel(market.record["endpoint"].removeprefix("http://")) as channel:
        for token in "", mesh.admin.token(), mesh.admin.token("market"):
            with pytest.raises(grpc.RpcError, match="only the gateway"):
                WorldServiceStub(channel).Act(
                    world.ActRequest(), metadata=(("authorization", f"Bearer {token}"),)
                )
