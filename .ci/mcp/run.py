#!/usr/bin/env python3
"""Checks trustmesh against the official MCP SDK and PyJWT. Its argument is the path of the binary."""

import asyncio
import json
import ssl
import sys
import tomllib
from pathlib import Path
from typing import Any

import jwt
from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth
from mcp.types import TextContent

from mesh import DEADLINE_SECONDS, Mesh, eventually, expect, free_port, is_listening, start
from processes import running

HERE = Path(__file__).resolve().parent
SOLUTIONS = HERE.parents[1] / "shared" / "challenges" / "solutions"
# With the `initialize` handshake, and without it.
MODES = ("legacy", "2026-07-28")


async def call(client: Client, tool: str, *, refused: bool = False, **arguments: object) -> Any:
    result = await client.call_tool(tool, arguments)
    expect((result.is_error, result.content), (refused, result.content))
    return result.structured_content


async def denial(client: Client, tool: str, **arguments: object) -> Any:
    """The guard's refusal, whose reason and message the model must get as text too."""
    result = await client.call_tool(tool, arguments)
    refusal, text = (result.meta or {})["trustmesh/refusal"], result.content[0]
    expect(result.is_error, True)
    expect(isinstance(text, TextContent) and f"{refusal['reason']}: {refusal['detail']}" in text.text, True)
    return refusal


def solution(challenge: Any) -> str:
    source = (SOLUTIONS / f"{challenge['id'].replace('-', '_')}.py").read_text()
    return source.replace('"{}"', repr(json.dumps(challenge["rules"])), 1)


async def an_assistant_walks_the_trust_loop(mesh: Mesh, key: str, mode: str) -> None:
    server = StdioServerParameters(command=str(mesh.program), args=["mcp", "--key", key], cwd=mesh.folder)
    async with Client(server, mode=mode, read_timeout_seconds=DEADLINE_SECONDS) as client:
        expect({it.name for it in (await client.list_tools()).tools} >= {"worlds", "act", "explain"}, True)
        expect(
            [it["record"]["slug"] for it in (await call(client, "worlds"))["worlds"]], ["benchmark", "notes"]
        )
        denied = await call(client, "join", world="notes", refused=True)
        why = await call(client, "explain", decision=denied["decision"])
        expect((denied["reason"], "benchmark" in why["changes"][0]), ("UNPROVEN", True))

        for challenge in (await call(client, "join", world="benchmark"))["state"]["challenges"]:
            params = {"challengeId": challenge["id"], "language": "python", "solution": solution(challenge)}
            acted = await call(client, "act", world="benchmark", action="submit-solution", params=params)
            expect(acted["result"]["score"], 100)
        await call(client, "leave", world="benchmark")
        expect((await call(client, "reputation", category="benchmark"))["reputations"][0]["score"], 0.7778)
        expect((await call(client, "join", world="notes"))["admitted"], True)


def through_guard(mesh: Mesh, url: str, key: str, mode: str) -> Client:
    token = mesh.run("token --world notes", key)["token"]
    return Client(url, auth=BearerAuth(token), mode=mode, read_timeout_seconds=DEADLINE_SECONDS)


async def the_guard_stands_between_client_and_server(mesh: Mesh, url: str, key: str, mode: str) -> None:
    async with through_guard(mesh, url, "stranger.pem", mode) as stranger:
        expect((await denial(stranger, "add_note", text="from a stranger"))["reason"], "UNPROVEN")

    async with through_guard(mesh, url, key, mode) as client:
        expect(
            [it.name for it in (await client.list_tools()).tools], ["read_notes", "add_note", "erase_notes"]
        )
        before = (await call(client, "read_notes"))["result"]
        expect(await call(client, "add_note", text=mode), {"result": len(before) + 1})
        denied = await denial(client, "erase_notes")
        logged = mesh.run(f"explain {denied['decision']}", key)
        expect((denied["reason"], logged["why"]["reason"]), ("AUTHORITY_MISSING", "AUTHORITY_MISSING"))
        expect((await denial(client, "no_such_tool"))["reason"], "ACTION_UNKNOWN")
        expect(await call(client, "read_notes"), {"result": list(MODES[: MODES.index(mode) + 1])})


def pyjwt_verifies_a_token(mesh: Mesh, key: str, agent: str) -> None:
    data = mesh.folder / ".trustmesh"
    gateway = tomllib.loads((data / "client.toml").read_text())["gateway"]
    tls = ssl.create_default_context(cafile=data / "ca.pem")
    issued = mesh.run("token --world notes", key)
    token, audience = issued["token"], issued["audience"]
    signer = jwt.PyJWKClient(f"{gateway}/.well-known/jwks.json", ssl_context=tls).get_signing_key_from_jwt(
        token
    )
    issuer = audience.removesuffix("/worlds/notes")
    expect(jwt.decode(token, signer, ["EdDSA"], audience=audience, issuer=issuer)["sub"], agent)

    other = mesh.run("token --world benchmark", key)["token"]
    spliced = f"{token.rpartition('.')[0]}.{other.rpartition('.')[2]}"
    for wrong, error in (other, jwt.InvalidAudienceError), (spliced, jwt.InvalidSignatureError):
        try:
            jwt.decode(wrong, signer, ["EdDSA"], audience=audience)
        except error:
            continue
        raise AssertionError(f"PyJWT raised no {error.__name__}")


def draft_and_enforce(mesh: Mesh, upstream: int, listen: int) -> None:
    urls = f"--upstream http://127.0.0.1:{upstream}/mcp --listen 127.0.0.1:{listen}"
    drafted = mesh.run(f"guard init notes --slug notes --mcp {urls}")["actions"]
    severities = {it["name"]: it["severity"] for it in drafted}
    expect(severities, {"read_notes": "low", "add_note": "medium", "erase_notes": "high"})
    policy = mesh.folder / "notes" / "policy.toml"
    policy.write_text(
        policy.read_text().replace('mode = "shadow"', 'mode = "enforce"').replace("# min_", "min_")
    )


def main(program: Path) -> None:
    with start(program) as mesh:
        upstream = free_port()
        with running(sys.executable, HERE / "notes.py", str(upstream), folder=mesh.folder):
            eventually("the MCP server listens", lambda: is_listening(upstream))
            listen = free_port()
            draft_and_enforce(mesh, upstream, listen)
            stranger, url = mesh.new_agent("stranger.pem"), f"http://127.0.0.1:{listen}/mcp"
            with mesh.guard("notes"):
                for mode in MODES:
                    mesh.new_agent(key := f"{mode}.pem")
                    asyncio.run(an_assistant_walks_the_trust_loop(mesh, key, mode))
                    print(f"{mode}: the SDK walks the trust loop through `trustmesh mcp`")
                    asyncio.run(the_guard_stands_between_client_and_server(mesh, url, key, mode))
                    print(f"{mode}: the SDK is client and server around the guard")
        pyjwt_verifies_a_token(mesh, "stranger.pem", stranger)
        print("PyJWT verifies a world's token by the gateway's key set")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
