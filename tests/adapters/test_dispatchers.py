import asyncio
import json
import subprocess
import sys
from functools import partial

import anthropic
import pytest
from openai.types.responses import Response
from pydantic import BaseModel, Field

from agentltl_guard import Guard, InputError, Policy, PolicyError, SessionError
from agentltl_guard.adapters.anthropic import Dispatcher as AnthropicDispatcher
from agentltl_guard.adapters.openai import Dispatcher
from agentltl_guard.message_prefix import MESSAGE_PREFIX
from tests.adapters.drivers.dispatchers import Anthropic, Chat, client_of
from tests.adapters.driving import Use
from tests.adapters.shop import ASK_TO_DEPLOY, CHECK, CHECK_FIRST, DEPLOY, TWO_PAYMENTS, guard_of, pay


def dispatch(guard, functions, reply, kind=Dispatcher):
    return kind(guard, functions).dispatch(reply, "Go.", session=guard.session("chat"))


def function_call(name, arguments="{}", **more):
    return {"type": "function_call", "call_id": "c", "name": name, "arguments": arguments, **more}


def tool_use(name, input, **more):
    return {"type": "tool_use", "id": "c", "name": name, "input": input, **more}


def test_free_text_tools_have_the_argument_input():
    guard, ran = guard_of({"never": {"tool": "sql", "where": {"input": "DROP*"}}}), []
    functions = {"sql": lambda input: ran.append(input)}
    calls = [
        {"id": text, "type": "custom", "custom": {"name": "sql", "input": text}} for text in ("DROP t", "SELECT 1")
    ]
    dispatch(guard, functions, {"role": "assistant", "tool_calls": calls})
    answers = dispatch(
        guard, functions, [{"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "DROP u"}]
    )
    assert ran == ["SELECT 1"] and answers[0]["type"] == "custom_tool_call_output"


def test_built_in_tools_get_answers_of_their_own_shape():
    guard = guard_of({"never": {"tool": "shell", "where": {"commands": "rm *"}}}, {"never": "apply_patch"})
    functions = {"shell": lambda commands, **limits: "listed", "apply_patch": lambda **operation: "patched"}
    items = [{"type": "shell_call", "call_id": c, "action": {"commands": ["ls", c]}} for c in ("pwd", "rm x")]
    items += [{"type": "apply_patch_call", "call_id": "p", "operation": {"type": "delete_file", "path": "x"}}]
    listed, removed, patched = dispatch(guard, functions, Response.construct(output=items))
    assert listed["output"] == [{"stdout": "listed", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    assert removed["output"][0]["outcome"]["exit_code"] == 1 and MESSAGE_PREFIX in removed["output"][0]["stderr"]
    assert (patched["type"], patched["status"]) == ("apply_patch_call_output", "failed")


@pytest.mark.parametrize("kind", ["computer_call", "brand_new_call"])
def test_a_call_that_cannot_be_answered_is_an_error_before_any_runs(shop, kind):
    reply = Response.construct(output=[function_call("check"), {"type": kind, "call_id": "d"}])
    with pytest.raises(InputError, match=kind):
        dispatch(guard_of(CHECK_FIRST), shop.functions, reply)
    assert shop.ran == []


def test_a_hosted_call_that_a_rule_names_is_not_passed_over(shop):
    reply = [{"type": "mcp_approval_request", "id": "a", "name": "deploy"}]
    with pytest.raises(PolicyError, match="cannot intercept the tool 'deploy'"):
        dispatch(guard_of(CHECK_FIRST), shop.functions, reply)
    assert not dispatch(guard_of(TWO_PAYMENTS), shop.functions, reply).done


def test_a_qualified_name_is_preferred(shop):
    guard, functions = guard_of({"never": "live.deploy"}), {"live.deploy": shop.deploy, "deploy": shop.deploy}
    assert dispatch(guard, functions, [function_call("deploy", namespace="live")]).refused
    reply = {"role": "assistant", "content": [tool_use("deploy", {}, toolset_name="live")]}
    assert dispatch(guard, functions, reply, AnthropicDispatcher).refused and shop.ran == []


@pytest.mark.parametrize("arguments", ["[1]", "5", '{"env": "a", "more": 1}', "[" * 100_000])
def test_odd_arguments_get_an_error_answer(shop, arguments):
    (answer,) = dispatch(guard_of(TWO_PAYMENTS), shop.functions, [function_call("deploy", arguments)])
    assert "did not run" in answer["output"] and shop.ran == []


@pytest.mark.parametrize(
    "reply", [None, "text", {"choices": [{}, {}]}, {"choices": [{"delta": {"role": "assistant"}}]}]
)
def test_what_is_no_reply_is_an_error_and_no_finish(shop, reply):
    for kind in (Dispatcher, AnthropicDispatcher):
        with pytest.raises(InputError):
            dispatch(guard_of(TWO_PAYMENTS), shop.functions, reply, kind)


def test_nested_models_are_judged_by_their_field_names():
    class Order(BaseModel):
        unit_price: int = Field(alias="unitPrice")

    def buy(schema: Order) -> Order:
        return schema

    guard = guard_of({"never": {"tool": "buy", "with": {"schema.unit_price": 5}}})
    answers = dispatch(guard, [buy], [function_call("buy", json.dumps({"schema": {"unitPrice": n}})) for n in ("5", 6)])
    assert MESSAGE_PREFIX in answers[0]["output"] and json.loads(answers[1]["output"]) == {"unitPrice": 6}


def test_the_application_can_approve_a_refused_call(shop):
    guard = guard_of(ASK_TO_DEPLOY)
    (refusal,) = dispatch(guard, shop.functions, [function_call("deploy")]).refused
    guard.session("chat").approve(refusal)
    assert not dispatch(guard, shop.functions, [function_call("deploy")]).refused and shop.did("deploy") == ["prod"]


def test_a_session_is_needed(shop):
    with pytest.raises(SessionError, match="outside any session"):
        Dispatcher(guard_of(TWO_PAYMENTS), shop.functions).dispatch([function_call("deploy")], [])


def test_an_interrupted_dispatch_hands_back_its_places(shop):
    def check():
        raise KeyboardInterrupt

    guard = guard_of({"at_most": {"call": "deploy", "times": 1}})
    with pytest.raises(KeyboardInterrupt):
        dispatch(guard, [check, shop.deploy], [function_call("check"), function_call("deploy")])
    assert guard.session("chat").running() == [] and guard.session("chat").check("deploy")


async def test_async_tools_run_side_by_side():
    guard, together = guard_of(), asyncio.Barrier(2)

    async def meet() -> int:
        return await together.wait()

    with pytest.raises(InputError, match="adispatch"):
        dispatch(guard, [meet], [function_call("meet")])
    answers = await Dispatcher(guard, [meet]).adispatch([function_call("meet")] * 2, [], session=guard.session())
    assert sorted(answer["output"] for answer in answers) == ["0", "1"]


def test_a_tool_that_calls_a_refused_one_has_run_and_failed(shop):
    guard = guard_of({"never": "deploy"}, {"at_most": {"call": "check", "times": 1}})
    deploy = guard.tool(shop.deploy)
    agent = Chat(guard, {"check": lambda: deploy(), "deploy": shop.deploy})
    agent.run([CHECK])
    guard.forget("chat")
    later = agent.restarted(guard)
    later.run([CHECK])
    assert "`deploy` did not run" in agent.answer(0) and "`check` did not run" in later.answer(1)


def test_pause_turn_is_no_finish(shop):
    reply = {"role": "assistant", "content": [{"type": "server_tool_use", "name": "web_search"}]}
    answers = dispatch(
        guard_of({"finally": "check"}), shop.functions, reply | {"stop_reason": "pause_turn"}, AnthropicDispatcher
    )
    assert answers == [] and not answers.done


def test_a_turn_that_goes_on_does_not_make_the_user_speak_twice(shop, tmp_path):
    guard = guard_of(TWO_PAYMENTS, audit=tmp_path / "audit.jsonl")
    dispatcher, history = AnthropicDispatcher(guard, shop.functions), [{"role": "user", "content": "Go."}]
    for stop_reason in ("pause_turn", "end_turn"):
        reply = {"role": "assistant", "content": "Searching.", "stop_reason": stop_reason}
        dispatcher.dispatch(reply, history, session=guard.session("chat"))
        history.append(reply)
    assert (tmp_path / "audit.jsonl").read_text().count("Go.") == 1


def test_work_that_was_never_awaited_is_no_success(shop):
    guard, functions = guard_of(CHECK_FIRST), {"check": lambda: asyncio.sleep(0), "deploy": shop.deploy}
    with pytest.raises(InputError, match="adispatch"):
        dispatch(guard, functions, [function_call("check")])
    assert not guard.session("chat").check("deploy")


def test_a_call_that_was_cut_off_does_not_run(shop):
    reply = {"role": "assistant", "content": [tool_use("deploy", {})], "stop_reason": "max_tokens"}
    (answer,) = dispatch(guard_of(TWO_PAYMENTS), shop.functions, reply, AnthropicDispatcher)
    assert answer["content"][0]["is_error"] and shop.ran == []


def test_decorated_tools_work_in_anthropics_own_runner(shop):
    guard = guard_of(CHECK_FIRST)
    model = Anthropic(guard, shop.functions)
    model.script = [[DEPLOY], [Use("check", {"ok": "true"})], [DEPLOY]]
    tools = [anthropic.beta_tool(guard.tool(function)) for function in shop.functions]
    client, messages = client_of(anthropic.Anthropic, model.respond), [{"role": "user", "content": "Go."}]
    with guard.session():
        client.beta.messages.tool_runner(model="m", max_tokens=9, tools=tools, messages=messages).until_done()
    assert shop.ran == [("check", True), ("deploy", "prod")] and "Nothing unchecked goes out." in model.answer(0)


@pytest.mark.slow
def test_only_the_adapter_of_a_missing_framework_needs_it():
    script = """
import importlib, sys
sys.modules.update(dict.fromkeys(["langchain", "agents", "pydantic_ai", "openai", "anthropic", "mcp"]))
for name in ("openai", "anthropic", "langchain", "openai_agents", "pydantic_ai"):
    try:
        importlib.import_module(f"agentltl_guard.adapters.{name}")
    except ImportError as error:
        print(str(error).rpartition("run: ")[2])
"""
    printed = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == [
        f'pip install ".[{name}]"' for name in ("langchain", "openai-agents", "pydantic-ai")
    ]


@pytest.mark.parametrize("arguments", [None, "null", ""])
def test_no_arguments_are_enough_for_a_tool_that_needs_none(shop, arguments):
    dispatch(guard_of(TWO_PAYMENTS), shop.functions, [function_call("deploy", arguments)])
    assert shop.did("deploy") == ["prod"]


@pytest.mark.parametrize("stop", ["model_context_window_exceeded", "refusal", "stop_sequence", "brand_new", None])
def test_a_call_runs_only_after_a_stop_that_is_known_to_be_whole(shop, stop):
    reply = anthropic.types.Message.construct(role="assistant", content=[tool_use("deploy", {})], stop_reason=stop)
    assert dispatch(guard_of(TWO_PAYMENTS), shop.functions, reply, AnthropicDispatcher).refused and shop.ran == []


def test_an_incomplete_item_does_not_run_where_only_the_output_is_given(shop):
    assert dispatch(guard_of(TWO_PAYMENTS), shop.functions, [function_call("deploy", "", status="incomplete")]).refused


@pytest.mark.parametrize("status", ["queued", "in_progress", "failed", "cancelled"])
def test_a_response_that_has_not_come_is_no_finish_and_the_user_is_heard_once(shop, status):
    guard = guard_of({"at_most": {"call": {"state": "user"}, "times": 1}, "mode": "stop"})
    answers = dispatch(guard, shop.functions, Response.construct(status=status, output=[]))
    assert answers == [] and not answers.done
    dispatch(guard, shop.functions, Response.construct(status="completed", output=[function_call("check")]))
    assert shop.did("check") == [True]


def test_a_compaction_is_no_finish(shop):
    message = {"role": "assistant", "content": [{"type": "compaction", "content": "…"}], "stop_reason": "compaction"}
    assert not dispatch(guard_of(), shop.functions, message, AnthropicDispatcher).done
    assert not dispatch(guard_of(), shop.functions, [{"type": "compaction", "encrypted_content": "…"}]).done


ROLELESS = [
    {"type": "configuration_update", "reasoning": {"effort": "low"}},
    {"type": "program", "id": "p", "call_id": "p", "code": "1", "fingerprint": "f"},
    {"type": "brand_new_item"},
]


@pytest.mark.parametrize("item", ROLELESS, ids=lambda item: item["type"])
def test_an_item_without_a_role_hides_no_user_and_raises_nothing(shop, item):
    guard = guard_of({"before": [{"state": "user", "where": {"text": "yes"}}, "deploy"]})
    clock = [{"type": "clock_call", "id": "t", "call_id": "t"}, {"type": "clock_call_output", "call_id": "t"}]
    history = [{"role": "user", "content": "Hello."}, item, *clock, {"role": "assistant", "content": "Deploy?"}]
    history += [{"role": "user", "content": "yes"}, item]
    reply = Response.construct(output=[item, *clock, function_call("deploy")])
    Dispatcher(guard, shop.functions).dispatch(reply, history, session=guard.session())
    assert shop.did("deploy") == ["prod"]


def test_each_of_a_shell_calls_commands_is_a_line():
    rule = {"id": "r", "never": {"tool": "git_push", "with": {"force": True}}}
    guard, ran = Guard(Policy.from_dict({"settings": {"shell_tools": {"shell": "commands"}}, "rules": [rule]})), []
    dispatcher = Dispatcher(guard, {"shell": lambda commands: ran.append(commands)}, hosted=[{"type": "shell"}])
    for commands in (["git push --force"], ["ls", "git push -f origin"], ["ls", "git push"]):
        item = {"type": "shell_call", "call_id": "c", "action": {"commands": commands}}
        dispatcher.dispatch([item], [], session=guard.session())
    assert ran == [["ls", "git push"]] and dispatcher.responses_tools() == [{"type": "shell"}]


def test_a_rule_may_name_a_plain_function_by_its_namespace_also_in_a_resumed_past(shop):
    rule, call = {"at_most": {"call": "live.deploy", "times": 1}}, function_call("deploy", namespace="live")
    guard = guard_of(rule)
    answers = dispatch(guard, shop.functions, [call])
    assert dispatch(guard, shop.functions, [call]).refused
    later = guard_of(rule)
    assert Dispatcher(later, shop.functions).dispatch([call], [call, *answers], session=later.session()).refused
    assert shop.did("deploy") == ["prod"]


def test_what_a_partial_fixes_is_judged():
    ran = []

    def deploy(env: str, replicas: int = 1):
        ran.append((env, replicas))

    guard = guard_of({"never": {"tool": "deploy_*", "with": {"env": "prod"}}})
    functions = {f"deploy_{env}": partial(deploy, env) for env in ("prod", "dev")}
    dispatch(guard, functions, [function_call(name, '{"replicas": "2"}') for name in functions])
    assert ran == [("dev", 2)]


def test_a_returned_generator_has_succeeded_only_when_it_is_used_up(shop):
    guard = guard_of(CHECK_FIRST)
    functions = {"check": lambda: (shop.check(ok) for ok in (True, False)), "deploy": shop.deploy}
    (answer,) = dispatch(guard, functions, [function_call("check")])
    assert "the checks broke" in answer["output"] and not guard.session("chat").check("deploy")


def test_a_history_that_was_trimmed_in_the_middle_of_a_turn_keeps_the_sessions_own_record(shop):
    agent = Chat(guard_of(TWO_PAYMENTS), shop.functions)
    agent.run([pay(1)])
    del agent.messages[:2]
    agent.run([pay(2), pay(3)])
    assert shop.did("pay") == [1, 2]
