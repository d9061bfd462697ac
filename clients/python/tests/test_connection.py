"""Logging in, trying again, and getting past faults of the network."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any, cast

import grpc
import pytest
from google.rpc.error_details_pb2 import ErrorInfo, RetryInfo
from google.rpc.status_pb2 import Status
from typing_extensions import assert_type

from harness import Connect, Mesh, Relay, refused, until
from market import Market
from samples import log_key
from trustmesh import Acted, AsyncClient, Client, Key, Options, Unavailable, _session, _wire, sign_document
from trustmesh._clients import _finish
from trustmesh.proto.gateway.v1.gateway_pb2 import GetMeshResponse, LoginRequest
from trustmesh.proto.ledger.v1.ledger_pb2 import GetCheckpointRequest, GetCheckpointResponse
from trustmesh.proto.world.v1 import world_pb2 as world


@pytest.fixture
def sent(monkeypatch: pytest.MonkeyPatch) -> list[Any]:
    """Every request that any client sends."""
    requests: list[Any] = []

    def watched(call: Callable[..., Any]) -> Callable[..., Any]:
        def watching(wire: Any, rpc: Any, request: Any, *rest: Any) -> Any:
            requests.append(request)
            return call(wire, rpc, request, *rest)

        return watching

    for kind in _wire.BlockingWire, _wire.AsyncWire:
        monkeypatch.setattr(kind, "call", watched(kind.call))
    return requests


def logins(sent: list[Any], agent: Client) -> int:
    return sum(isinstance(it, LoginRequest) and agent.did.encode() in it.login for it in sent)


class Herald(Market):
    """It publishes whatever it is given."""

    def __init__(self, client: Client, slug: str) -> None:
        super().__init__(client, slug)
        self.events: list[bytes] = []

    def Events(self, request: world.EventsRequest, context: grpc.ServicerContext) -> Any:
        return (world.EventsResponse(event=event) for event in self.events)


@pytest.fixture(scope="module")
def herald(mesh: Mesh) -> Iterator[Herald]:
    with mesh.world(Herald, "herald", 'world = "herald"') as world:
        yield world


def test_many_calls_share_one_login_which_is_renewed_before_it_ends(
    connect: Connect, sent: list[Any], monkeypatch: pytest.MonkeyPatch
) -> None:
    agent = connect()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: agent.catch_up(), range(8)))
    assert logins(sent, agent) == 1
    monkeypatch.setattr(_session, "monotonic", lambda: monotonic() + 13 * 60)
    agent.catch_up()
    assert logins(sent, agent) == 2


def test_a_token_that_is_refused_is_replaced(connect: Connect, sent: list[Any]) -> None:
    agent = connect()
    agent.catch_up()
    session = cast(Any, agent)._inner if isinstance(agent, Client) else cast(Any, agent)._client
    session._headers = (("authorization", f"Bearer {agent.token('benchmark')}"),)
    sent.clear()
    assert agent.catch_up() > 0 and logins(sent, agent) == 1


def test_a_gateway_of_another_mesh_gets_no_login(connect: Connect, sent: list[Any]) -> None:
    agent = connect(log_key=log_key("example.com/other", Key.generate()))
    with refused("MESH_MISMATCH", "not the pinned one"):
        agent.catch_up()
    assert logins(sent, agent) == 0


def test_reads_wait_for_the_writes_of_every_key_on_the_connection(connect: Connect, sent: list[Any]) -> None:
    agent = connect()
    index = agent.with_key(Key.generate()).join("benchmark").decision.index
    request = GetCheckpointRequest()
    agent.call(request, GetCheckpointResponse)
    assert [it for it in sent if isinstance(it, GetCheckpointRequest)][-1].min_log_size > index
    assert request.min_log_size == 0


def test_a_decision_records_the_callers_trace(connect: Connect) -> None:
    trace = "4bf92f3577b34da6a3ce929d0e0e4737"
    agent = connect(add_headers=lambda headers: headers.update(Traceparent=f"00-{trace}-00f067aa0ba902b7-01"))
    assert agent.join("benchmark").decision.fields["traceId"] == trace


def test_a_dead_address_of_a_name_is_left_for_a_live_one(
    connect: Connect, mesh: Mesh, relay: Relay, monkeypatch: pytest.MonkeyPatch
) -> None:
    other, (_, credentials, settings) = (
        Relay(mesh.options.url),
        _wire._channel_arguments(mesh.options.url, mesh.options),
    )
    # This stands in for a name that resolves to both.
    both, named = (
        f"ipv4:{relay.address},{other.address}",
        [*settings, ("grpc.default_authority", "localhost")],
    )
    monkeypatch.setattr(_wire, "_channel_arguments", lambda *_: (both, credentials, named))
    agent = connect()
    until(lambda: agent.catch_up() and min(relay.carried, other.carried) > 8000)
    relay.die()
    assert all(agent.catch_up() for _ in range(10))
    other.die()


def test_a_dead_url_is_left_for_a_live_one(connect: Connect, mesh: Mesh, relay: Relay) -> None:
    other = Relay(mesh.options.url)
    agent = connect(url=f"https://{relay.address}, https://{other.address}")
    agent.catch_up()
    spare, used = sorted([relay, other], key=lambda it: it.carried)
    used.die()
    assert agent.catch_up() and spare.carried
    spare.die()


def test_a_peer_that_vanishes_is_noticed_by_keepalive(connect: Connect, relay: Relay) -> None:
    # With no deadline to speak of, only an unanswered ping can end the first try.
    agent = connect(url=f"https://{relay.address}", keepalive=1, timeout=3600)
    agent.catch_up()
    before = relay.connections
    relay.freeze()
    assert agent.catch_up() > 0 and relay.connections > before


def test_an_outage_names_the_request_to_send_again(connect: Connect, relay: Relay) -> None:
    relay.die()
    with pytest.raises(Unavailable) as caught:
        connect(url=f"https://{relay.address}", patience=0.1).act("benchmark", "any", request_id="7")
    assert (caught.value.reason, caught.value.request_id) == ("UNAVAILABLE", "7")


def test_a_certificate_of_an_unknown_authority_is_refused(connect: Connect) -> None:
    with refused("UNAVAILABLE", "(?i)certificate"):
        connect(ca=None, patience=0).mesh()


def test_the_delay_that_the_mesh_asks_for_is_kept(mesh: Mesh, monkeypatch: pytest.MonkeyPatch) -> None:
    status = Status()
    status.details.add().Pack(ErrorInfo(reason="RATE_LIMITED"))
    status.details.add().Pack(RetryInfo(retry_delay={"seconds": 3}))
    trailers = grpc.aio.Metadata(("grpc-status-details-bin", status.SerializeToString()))
    limited = grpc.aio.AioRpcError(grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.aio.Metadata(), trailers)
    faults, pauses = [limited], list[float]()

    async def attempt() -> str:
        if faults:
            raise faults.pop()
        return "done"

    async def sleep(seconds: float) -> None:
        pauses.append(seconds)

    with Client(Key.generate(), mesh.options) as agent:
        connection = agent._inner._connection
        monkeypatch.setattr(connection.wire, "sleep", sleep)
        assert (_finish(connection.patiently(attempt)), pauses) == ("done", [3])


def test_events_resume_after_a_cut_and_from_a_sequence_number(connect: Connect, relay: Relay) -> None:
    agent = connect(url=f"https://{relay.address}")
    agent.join("benchmark")

    def submit(challenge: str) -> None:
        params = {"challengeId": challenge, "language": "javascript", "solution": "function solve() {}"}
        agent.act("benchmark", "submit-solution", params)

    with closing(agent.events("benchmark")) as events:
        submit("fizzbuzz")
        first = next(events)
        relay.cut()
        submit("binary-search")
        second = next(events)
    assert (first.type, first.to) == ("benchmark.scored", agent.did)
    assert [it.data["challengeId"] for it in (first, second)] == ["fizzbuzz", "binary-search"]
    with closing(agent.events("benchmark", after=first.sequence)) as events:
        assert next(events) == second


def test_a_repeated_event_is_dropped_and_a_forged_one_refused(
    connect: Connect, mesh: Mesh, herald: Herald
) -> None:
    def event(key: Key, sequence: int) -> bytes:
        fields = {"schema": "trustmesh.event.v1", "world": "herald", "type": "tick", "data": None}
        return sign_document(key, fields | {"sequence": sequence})

    own = Key.load(mesh.trustmesh.folder / "herald" / "key.pem")
    herald.events = [event(own, 1), event(own, 1), event(own, 2), event(Key.generate(), 3)]
    events = connect().events("herald")
    assert [next(events).sequence, next(events).sequence] == [1, 2]
    with refused("SIGNATURE_INVALID", "not signed by the key of herald"):
        next(events)


def test_worlds_are_found(connect: Connect, herald: Herald) -> None:
    agent = connect()
    assert [(it.slug, it.liveness) for it in agent.worlds("benchmark")] == [("benchmark", "live")]
    assert agent.world("code-bench-v1")["slug"] == "benchmark"
    with refused("WORLD_UNKNOWN"):
        next(agent.events("nowhere"))


def test_the_mesh_is_found_as_the_command_finds_it(
    mesh: Mesh, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    with refused("ARGUMENT_INVALID", "run `trustmesh dev`"):
        Options.from_env()
    for name in "client.toml", "log.vkey", "ca.pem":
        saved = b"\xef\xbb\xbf" + (mesh.data / name).read_bytes().replace(b"\n", b"\r\n")
        (tmp_path / name).write_bytes(saved)
    monkeypatch.setenv("TRUSTMESH_DATA", str(tmp_path))
    with Client(Key.generate()) as agent:
        assert agent.mesh() == mesh.admin.mesh()
    monkeypatch.setenv("TRUSTMESH_GATEWAY", mesh.options.url)
    monkeypatch.setenv("TRUSTMESH_CA", str(mesh.data / "ca.pem"))
    assert Options.from_env() == Options(mesh.options.url, mesh.options.ca)
    monkeypatch.setenv("TRUSTMESH_LOG_KEY", str(mesh.data / "log.vkey"))
    assert Options.from_env().log_key == (mesh.data / "log.vkey").read_bytes()
    with refused("ARGUMENT_INVALID", "no certificate"):
        Client(Key.generate(), replace(mesh.options, ca=b""))
    with refused("ARGUMENT_INVALID", "must be https://"):
        Client(Key.generate(), replace(mesh.options, url=mesh.options.url.replace("https", "http")))


def test_both_clients_have_the_same_typed_methods(mesh: Mesh) -> None:
    def public(kind: type) -> set[str]:
        return {name for name in dir(kind) if not name.startswith("_")}

    def typed(agent: Client) -> None:
        assert_type(agent.act("world", "action", request_id="1"), Acted)
        assert_type(agent.call(GetCheckpointRequest(), GetCheckpointResponse), GetCheckpointResponse)
        agent.act("world")  # type: ignore[call-arg]

    assert public(Client) == public(AsyncClient)
    with pytest.raises(TypeError, match="no unary RPC"):
        mesh.admin.call(GetCheckpointRequest(), GetMeshResponse)
