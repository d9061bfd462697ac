"""Compares the clients with bare grpcio stubs that make the same calls, on the mesh that the environment names.

The two sides take turns, and each figure is the median of the rounds. On a busy machine, believe the CPU time.
"""

import argparse
import asyncio
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

import grpc

from trustmesh import AsyncClient, Client, Key, Options
from trustmesh.proto.admission.v1.admission_pb2 import CheckRequest
from trustmesh.proto.admission.v1.admission_pb2_grpc import AdmissionServiceStub
from trustmesh.proto.gateway.v1.gateway_pb2 import DecideRequest
from trustmesh.proto.gateway.v1.gateway_pb2_grpc import GatewayServiceStub

GOAL = 0.8
# Enough that none reaches the gateway's limit on calls from one key.
KEYS = 16
WORLD, ACTION, PARAMS = "benchmark", "submit-solution", {"challengeId": "fizzbuzz", "amount": 120}

Call = Callable[[int], Any]
Driver = Callable[[Call, int], object]


def bare_calls(channel: Any, tokens: list[str]) -> dict[str, Call]:
    """The least that a caller of the stubs must do: no login, retry, deadline or `min_log_size`."""
    gateway, admission = GatewayServiceStub(channel), AdmissionServiceStub(channel)
    headers = [(("authorization", f"Bearer {token}"),) for token in tokens]

    def check(turn: int) -> Any:
        request = CheckRequest(world=WORLD, action=ACTION, params=json.dumps(PARAMS).encode())
        return admission.Check(request, metadata=headers[turn % KEYS])

    def decide(turn: int) -> Any:
        params, request_id = json.dumps(PARAMS).encode(), os.urandom(16).hex()
        request = DecideRequest(world=WORLD, action=ACTION, params=params, request_id=request_id)
        return gateway.Decide(request, metadata=headers[turn % KEYS])

    return {"check": check, "decide": decide}


def client_calls(first: Client | AsyncClient, keys: list[Key]) -> dict[str, Call]:
    agents = [first.with_key(key) for key in keys]
    return {
        "check": lambda turn: agents[turn % KEYS].check(WORLD, ACTION, PARAMS),
        "decide": lambda turn: agents[turn % KEYS].decide(WORLD, ACTION, PARAMS),
    }


def on_threads(lanes: int) -> Driver:
    def lane(call: Call, turns: range) -> None:
        for turn in turns:
            call(turn)

    def drive(call: Call, calls: int) -> None:
        with ThreadPoolExecutor(lanes) as pool:
            list(pool.map(lambda first: lane(call, range(first, calls, lanes)), range(lanes)))

    return drive


def on_tasks(loop: asyncio.AbstractEventLoop, lanes: int) -> Driver:
    async def lane(call: Call, turns: range) -> None:
        for turn in turns:
            await call(turn)

    async def drive(call: Call, calls: int) -> None:
        await asyncio.gather(*(lane(call, range(first, calls, lanes)) for first in range(lanes)))

    return lambda call, calls: loop.run_until_complete(drive(call, calls))


def compare(name: str, drive: Driver, sides: tuple[Call, Call], calls: int, rounds: int) -> float:
    rates: list[list[float]] = [[], []]
    costs: list[list[float]] = [[], []]
    for call in sides:
        drive(call, 64)
    for turn in range(rounds):
        for side in (0, 1) if turn % 2 else (1, 0):
            started, spent = time.perf_counter(), time.process_time()
            drive(sides[side], calls)
            rates[side].append(calls / (time.perf_counter() - started))
            costs[side].append((time.process_time() - spent) / calls * 1e6)
    (bare, ours), (bare_us, our_us) = map(median, rates), map(median, costs)
    rate = f"{bare:7.0f} {ours:7.0f} {ours / bare:6.0%}"
    print(f"{name:26} {rate}    {bare_us:7.0f} {our_us:7.0f} {bare_us / our_us:6.0%}", flush=True)
    return ours / bare


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=500, help="calls by each side in one round")
    parser.add_argument("--rounds", type=int, default=9)
    arguments, options, keys = parser.parse_args(), Options.from_env(), [Key.generate() for _ in range(KEYS)]
    client, loop = Client(keys[0], options), asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    for key in keys:
        client.with_key(key).join(WORLD)
    tokens = [client.with_key(key).token() for key in keys]

    target = options.url.removeprefix("https://"), grpc.ssl_channel_credentials(options.ca)
    blocking = bare_calls(grpc.secure_channel(*target), tokens), client_calls(client, keys)
    awaited = bare_calls(grpc.aio.secure_channel(*target), tokens), client_calls(AsyncClient(keys[0]), keys)
    print(f"{'':26} {'calls a second':^22}    {'CPU µs a call':^22}")
    print(f"{'':26} {'bare':>7} {'client':>7} {'share':>6}    {'bare':>7} {'client':>7} {'share':>6}")
    shares = [
        compare(f"{rpc}, {name}", drive, (bare[rpc], ours[rpc]), arguments.calls, arguments.rounds)
        for name, drive, (bare, ours) in [
            ("sync, 1 thread", on_threads(1), blocking),
            ("sync, 16 threads", on_threads(16), blocking),
            ("async, 1 task", on_tasks(loop, 1), awaited),
            ("async, 64 tasks", on_tasks(loop, 64), awaited),
        ]
        for rpc in bare
    ]
    print(f"the lowest share of calls a second is {min(shares):.0%}; the goal is {GOAL:.0%}")
    return int(min(shares) < GOAL)


if __name__ == "__main__":
    sys.exit(main())
