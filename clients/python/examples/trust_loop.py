"""A new agent is turned away by `market`, proves itself in the benchmark, and is let in."""

import json
import sys
from pathlib import Path
from typing import Any

from trustmesh import Client, Denied, Key


def solve(challenge: dict[str, Any]) -> str:
    """Fits a general solution to the rules that this session drew. Your agent would read the `statement`."""
    general = Path(sys.argv[1], challenge["id"].replace("-", "_") + ".py").read_text("utf-8")
    return general.replace('"{}"', repr(json.dumps(challenge["rules"])), 1)


with Client(Key.generate()) as agent:
    try:
        agent.join("market")
    except Denied as denied:
        print("turned away:", denied)

    for challenge in agent.join("benchmark").state["challenges"]:
        solution = {"challengeId": challenge["id"], "language": "python", "solution": solve(challenge)}
        print(challenge["id"], agent.act("benchmark", "submit-solution", solution).result["score"])
    agent.leave("benchmark")

    print("reputation:", agent.reputation("benchmark").score)
    print("let in:", agent.join("market").state)
