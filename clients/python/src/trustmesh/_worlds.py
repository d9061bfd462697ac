"""Finding worlds, and listening to them."""

import random
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import grpc

from ._answers import Event
from ._documents import KEY, Schema, anything, nullable, number, text
from ._errors import TRANSIENT, Unavailable, require
from ._json import parse_json
from ._rpcs import RPCS, refusal_of
from ._session import LONGEST_PAUSE, Session
from .proto.gateway.v1.gateway_pb2 import AnnouncedWorld, EventsRequest, ListWorldsRequest
from .proto.registry.v1.registry_pb2 import GetWorldRequest

_EVENT = Schema(
    "trustmesh.event.v1",
    required={
        "world": text(),
        "sequence": number(1, 2**53 - 1, whole=True),
        "type": text(),
        "data": anything,
    },
    optional={"to": nullable(KEY)},
)
_HEADER = {"schema", "issuer", "issuedAt", "id", "mesh", "signature"}


def _own_event(source: bytes, record: dict[str, Any]) -> Event:
    fields, document = _EVENT.verify(source)
    genuine = (fields["issuer"], fields["world"]) == (record["worldKey"], record["slug"])
    forged = f"event {fields['sequence']} is not signed by the key of {record['slug']}"
    require(genuine, "SIGNATURE_INVALID", forged)
    return Event(int(fields["sequence"]), fields["type"], fields["data"], fields.get("to"), document)


class Worlds(Session):
    async def worlds(self, category: str = "") -> list[AnnouncedWorld]:
        """The worlds that have announced themselves, by slug, and whether each is live."""
        request, found = ListWorldsRequest(category=category), []
        while True:
            page = await self._call(request)
            found.extend(page.worlds)
            if not page.HasField("next"):
                return found
            request.after = page.next

    async def world(self, world: str) -> dict[str, Any]:
        """The fields of a world's current record, by its slug or its `worldId`."""
        record = parse_json((await self._call(GetWorldRequest(world=world))).world.record)
        return {name: value for name, value in record.items() if name not in _HEADER}

    async def events(self, world: str, *, after: int = 0) -> AsyncGenerator[Event, None]:
        """The world's events after a sequence number, each checked against its key, in order and without end.

        A cut stream resumes by itself, for as long as the gateway answers and the world is not offline.
        """
        connection = self._connection
        while True:
            # This also renews the token, and gives up on a gateway that stays away.
            record, pause = await self.world(world), random.uniform(0.1, LONGEST_PAUSE)
            request, headers = EventsRequest(world=world, after=after), connection.traced(self._headers)
            try:
                async with aclosing(connection.wire.stream(RPCS[EventsRequest], request, headers)) as stream:
                    async for message in stream:
                        event = _own_event(message.event, record)
                        if event.sequence > after:
                            after = event.sequence
                            yield event
            except grpc.RpcError as error:
                refusal = refusal_of(error)
                if not (isinstance(refusal, Unavailable) and refusal.reason in TRANSIENT):
                    raise refusal from None
                pause = max(pause, refusal.retry_after)
            await connection.wire.sleep(pause)
