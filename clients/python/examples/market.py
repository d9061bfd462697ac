"""A world for agents to try themselves on. It takes orders, and forgets them when it stops."""

import json
import sys
import threading
import time
from base64 import urlsafe_b64decode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

from trustmesh import Client, Key, signed_by
from trustmesh.proto.gateway.v1.gateway_pb2 import AnnounceRequest, AnnounceResponse
from trustmesh.proto.world.v1 import world_pb2 as world
from trustmesh.proto.world.v1.world_pb2_grpc import WorldServiceServicer, add_WorldServiceServicer_to_server

WELCOME = json.dumps("Welcome to the market.").encode()


class Market(WorldServiceServicer):
    def __init__(self, client: Client, slug: str) -> None:
        self.client, self.record, self.mesh = client, client.world(slug), client.mesh()
        self.orders: dict[tuple[str, str], int] = {}
        self.lock = threading.Lock()

    def admit(self, context: grpc.ServicerContext) -> None:
        """Only the gateway can get a token for this audience."""
        token = str(dict(context.invocation_metadata()).get("authorization")).removeprefix("Bearer ")
        signed, _, signature = token.rpartition(".")
        if signed and signed_by(self.mesh.gateway_key, signed.encode(), urlsafe_b64decode(signature + "==")):
            claims = json.loads(urlsafe_b64decode(signed.partition(".")[2] + "=="))
            if (
                claims["aud"] == f"{self.mesh.name}/calls/{self.record['slug']}"
                and time.time() < claims["exp"]
            ):
                return
        context.abort(grpc.StatusCode.UNAUTHENTICATED, "only the gateway may call this world")

    def Join(self, request: world.JoinRequest, context: grpc.ServicerContext) -> world.JoinResponse:
        self.admit(context)
        return world.JoinResponse(state=WELCOME)

    def Act(self, request: world.ActRequest, context: grpc.ServicerContext) -> world.ActResponse:
        self.admit(context)
        with self.lock:
            order = self.orders.setdefault((request.agent, request.request_id), len(self.orders) + 1)
        return world.ActResponse(
            result=json.dumps({"order": order, "of": json.loads(request.params)}).encode()
        )

    def State(self, request: world.StateRequest, context: grpc.ServicerContext) -> world.StateResponse:
        self.admit(context)
        return world.StateResponse(state=WELCOME)

    def Leave(self, request: world.LeaveRequest, context: grpc.ServicerContext) -> world.LeaveResponse:
        self.admit(context)
        return world.LeaveResponse()

    def Events(self, request: world.EventsRequest, context: grpc.ServicerContext) -> Any:
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "the market raises no events")

    def listen(self) -> grpc.Server:
        server = grpc.server(ThreadPoolExecutor(8))
        add_WorldServiceServicer_to_server(self, server)
        server.add_insecure_port(self.record["endpoint"].removeprefix("http://"))
        server.start()
        return server

    def announce(self) -> None:
        announcement = self.client.sign("trustmesh.announcement.v1", {"world": self.record})
        self.client.call(AnnounceRequest(announcement=announcement), AnnounceResponse)


if __name__ == "__main__":
    market = Market(Client(Key.load(Path(sys.argv[1], "key.pem"))), "market")
    server = market.listen()
    market.announce()
    print("The market is open. Ctrl-C stops it.", flush=True)
    while server.wait_for_termination(timeout=30):
        market.announce()
