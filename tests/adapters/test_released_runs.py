"""Runs that version 0.1.0 paused for a person, after one of two payments. released/ has the runs and their stores."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from pydantic_ai.messages import ModelMessagesTypeAdapter

from tests.adapters.drivers.openai_agents import Agents
from tests.adapters.drivers.pydantic_ai import PydanticAI
from tests.adapters.shop import ASK_TO_DEPLOY, TWO_PAYMENTS, guard_of, pay

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("name", ["openai_agents", "pydantic_ai"])
def test_a_paused_run_goes_on(shop, tmp_path, name, approved):
    with closing(sqlite3.connect(tmp_path / "guard.db")) as database:
        database.executescript((RELEASED / f"{name}.sql").read_text())
    guard = guard_of(ASK_TO_DEPLOY, TWO_PAYMENTS, store=f"sqlite:///{tmp_path}/guard.db")
    saved = (RELEASED / f"{name}.json").read_text()
    if name == "openai_agents":
        agent = Agents(guard, shop.functions)
        agent.saved = json.loads(saved)
    else:
        agent = PydanticAI(guard, shop.functions)
        agent.messages, agent.asking = ModelMessagesTypeAdapter.validate_json(saved), ["call_1"]
    agent.script = [[pay(2, "second"), pay(3, "third")]]
    assert agent.resume(approved) == (None, ())
    assert shop.did("deploy") == ["prod"] * approved and shop.did("pay") == [2]
