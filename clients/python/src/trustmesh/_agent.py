"""What an agent does: prove a wallet, join, check, act, delegate and leave."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import grpc

from ._answers import Acted, Checked, Decision, Joined, refusal_in, world_json
from ._documents import new_id
from ._errors import ApprovalPending, Denied, Refusal
from ._json import spelled
from ._receipts import Receipt, verify_receipt
from ._rpcs import RPCS
from ._session import Session
from ._text import rfc3339
from .proto.admission.v1.admission_pb2 import AwaitApprovalRequest, CheckRequest, DelegateRequest
from .proto.gateway.v1.gateway_pb2 import ActRequest, DecideRequest, JoinRequest, LeaveRequest, StateRequest
from .proto.ledger.v1.ledger_pb2 import GetEntryRequest

Params = Mapping[str, Any] | None


def _params(params: Params) -> bytes:
    return b"" if params is None else spelled(dict(params))


class Agent(Session):
    async def wallet_message(self) -> str:
        """What a wallet must sign, with `personal_sign`, to take this agent as its own."""
        return f"I bind the agent {self.did} to my wallet in the trustmesh {(await self.mesh()).name}."

    async def bind_wallet(self, claim: str, signature: bytes | str) -> int:
        """Proves `eip155:CHAIN:0xWALLET`, or an ERC-8004 token, for good; gives the index in the log."""
        written = signature if isinstance(signature, str) else f"0x{bytes(signature).hex()}"
        return await self.submit("trustmesh.identity.v1", {"claim": claim, "walletSignature": written})

    async def join(self, world: str, *, disclosure: bytes = b"") -> Joined:
        """Asks for a seat, with a disclosure from another mesh if there is one. Raises `Denied` on a no."""
        try:
            joined = await self._call(JoinRequest(world=world, disclosure=disclosure))
        except Denied as denied:
            await self._attach_decision(denied)
            raise
        warnings = [refusal_in(warning) for warning in joined.warnings]
        return Joined(Decision.of(joined.decision), world_json(joined.state), warnings)

    async def check(self, world: str, action: str = "", params: Params = None) -> Checked:
        """The verdict that an action, or with none a join, would get: with no grant, log entry or penalty."""
        checked = await self._call(CheckRequest(world=world, action=action, params=_params(params)))
        why = refusal_in(checked.why) if checked.HasField("why") else None
        return Checked(checked.verdict, why, checked.facts)

    async def act(
        self,
        world: str,
        action: str,
        params: Params = None,
        *,
        request_id: str | None = None,
        wait: bool = False,
    ) -> Acted:
        """Takes an action. However often one request id is sent, it acts once and gets the first answer.

        Raises `Denied` on a no. If an approver must answer, raises `ApprovalPending` unless told to `wait`.
        """
        request_id = new_id() if request_id is None else request_id
        request = ActRequest(world=world, action=action, params=_params(params), request_id=request_id)
        return Acted(request_id, await self._ask(request, wait))

    async def decide(
        self,
        world: str,
        action: str,
        params: Params = None,
        *,
        request_id: str | None = None,
        wait: bool = False,
    ) -> Decision:
        """Like `act`, but only asks for the grant, to hand its `id` to a resource that redeems it by itself."""
        request_id = new_id() if request_id is None else request_id
        request = DecideRequest(world=world, action=action, params=_params(params), request_id=request_id)
        return Decision.of((await self._ask(request, wait)).decision)

    async def await_approval(self, world: str, request_id: str) -> None:
        """Waits, up to the hour, for a yes to a request that got `ApprovalPending`. Then send it again."""
        while True:
            try:
                await self._call(AwaitApprovalRequest(world=world, request_id=request_id))
                return
            except ApprovalPending:
                continue
            except Refusal as refusal:
                refusal.request_id = request_id
                raise

    async def delegate(self, world: str, actions: Sequence[str], to: str, until: datetime) -> list[Decision]:
        """Lets another agent take these actions until a time. Gives each one's decision, allow or deny."""
        request = DelegateRequest(
            world=world,
            actions=[actions] if isinstance(actions, str) else actions,
            to=to,
            until=rfc3339(until),
            request_id=new_id(),
        )
        return [Decision.of(decision) for decision in (await self._call(request)).decisions]

    async def state(self, world: str) -> Any:
        """What the world shows this agent."""
        return world_json((await self._call(StateRequest(world=world))).state)

    async def leave(self, world: str) -> list[Receipt]:
        """Leaves, and gives the receipts that the session ended with."""
        left = await self._call(LeaveRequest(world=world))
        # The seat is gone either way, and the caller must still get its receipts.
        with suppress(Refusal):
            await self.catch_up(left.log_size)
        return [verify_receipt(document).receipt for document in left.receipts]

    async def _ask(self, request: ActRequest | DecideRequest, wait: bool) -> Any:
        try:
            return await self._call(request)
        except Refusal as refusal:
            refusal.request_id = request.request_id
            if isinstance(refusal, Denied):
                await self._attach_decision(refusal)
            if not (wait and isinstance(refusal, ApprovalPending)):
                raise
            pending = refusal.decision
        try:
            await self.await_approval(request.world, request.request_id)
        except Denied as denied:
            denied.decision = pending
            raise
        return await self._ask(request, wait=False)

    async def _attach_decision(self, denied: Denied) -> None:
        """Reads the decision that a denial cites, which also shows later reads any receipt that it caused."""
        if denied.decision_index is not None and denied.decision_id is not None:
            # One try only: the denial stands without it, and should not wait for a ledger that is down.
            with suppress(grpc.RpcError):
                request = GetEntryRequest(index=denied.decision_index)
                entry = (await self._attempt(RPCS[GetEntryRequest], request)).entry
                denied.decision = Decision(entry.index, denied.decision_id, entry.document)
