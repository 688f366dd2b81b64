"""Run the tool calls of a provider's reply. The OpenAI and Anthropic dispatchers only read and write its format."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from agentltl_guard.errors import GuardError
from agentltl_guard.integration import (
    CUT_OFF,
    SEND_BACKS,
    AgentRun,
    Debt,
    Execution,
    Integration,
    Said,
    ToolCall,
    cannot_run,
    hides_failure,
    hosted_names,
    refusal_text,
    with_note,
)
from agentltl_guard.policy.namespaces import name_for_rules
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.guard import Guard
from agentltl_guard.runtime.session import Session

from .functions import Function
from .histories import field, follow

Message = dict[str, Any]
Functions = Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]]
History = Sequence[Any] | str

_MODEL_PAUSED = "paused"  # the name of a note


class Requested(NamedTuple):
    """A call as a reply has it."""

    id: str
    kind: str  # the type of its item or block, which decides the shape of its answer
    name: str
    arguments: Any  # JSON text or data
    namespace: str | None = None


class Reply(NamedTuple):
    text: str
    calls: list[Requested]
    hosted: list[str]  # tools that the provider ran, or asks to run
    is_whole: bool = True  # if not, any of its calls may have lost arguments
    # stopped: the model has had its say.  paused: it goes on if it is sent its own reply.  pending: there is none yet.
    progress: Literal["stopped", "paused", "pending"] = "stopped"


@dataclass(slots=True)
class Job:
    """One requested call, on its way to its answer."""

    requested: Requested
    function: Function | None = None
    keywords: Any = None  # for the function
    call: ToolCall | None = None  # for the guard; None if it cannot run
    answer: str = ""
    note: str = ""  # for the model, after the answer
    failed: bool = False
    refusal: Decision | None = None

    def complete(self, result: Any) -> None:
        self.answer = result if isinstance(result, str) else to_json(result, fallback=str, bytes_mode="base64").decode()
        if hides_failure(result, self.answer):
            self.answer, self.failed = json.dumps({"error": str(result) or repr(result)}), True

    def fail(self, error: Exception) -> None:
        """Make the error the call's answer. A fault of the guard's own is raised, for the application to see."""
        tool = self.requested.name if self.call is None else self.call.tool
        if isinstance(error, Refused) and error.decision.tool == tool:
            self.refusal, self.answer = error.decision, str(error)
        elif isinstance(error, Refused):
            self.answer = json.dumps({"error": refusal_text(error, tool)})
        elif isinstance(error, GuardError):
            raise error
        else:
            self.answer = json.dumps({"error": f"{type(error).__name__}: {error}"})  # a history keeps no other flag
        self.failed = True


class Answers(list[Message]):
    """The messages to send back. Once the agent is `done` there are none, and `debt` says what it still owes."""

    done = False
    debt: Debt | None = None
    refused: Sequence[Decision] = ()


class BaseDispatcher(ABC):
    def __init__(
        self, guard: Guard, functions: Functions, *, hosted: Iterable[Message] = (), send_backs: int = SEND_BACKS
    ) -> None:
        """`hosted` are the definitions of the provider's own tools. No rule may name one that the provider runs."""
        named = functions.items() if isinstance(functions, Mapping) else [(f.__name__, f) for f in functions]
        self.guard, self.hosted = guard, list(hosted)
        self.functions = {name: Function(name, function) for name, function in named}
        self._async_functions = [function for function in self.functions.values() if function.is_async]
        self._integration = Integration(guard, send_backs=send_backs)
        self._hosted_names = [name for definition in self.hosted for name in hosted_names(definition)]
        self._declare_tools([])

    @abstractmethod
    def _read(self, reply: Any) -> Reply: ...

    @abstractmethod
    def _write(self, jobs: list[Job]) -> list[Message]: ...

    def dispatch(self, reply: Any, history: History, *, session: Session | None = None) -> Answers:
        """Run the reply's calls, one after another, and return the messages that answer them.

        `history` is what the model was sent. The guard reads the user's messages, and a resumed past, from it.
        """
        if self._async_functions:
            raise self._async_functions[0].needs_loop()
        run = self._integration.run(session, can_pause=False)
        try:
            jobs, answers = self._open(run, reply, history)
            for job in jobs:
                if job.function is not None and job.call is not None:
                    try:
                        execution = self._admit(run, job, job.call)
                        job.complete(execution.run(partial(job.function.run, job.keywords)))
                    except Exception as error:
                        job.fail(error)
        finally:
            run.close_turn()  # only an interrupted dispatch leaves calls that hold a place
        return self._answers(jobs) if jobs else answers

    async def adispatch(self, reply: Any, history: History, *, session: Session | None = None) -> Answers:
        """As `dispatch`, with the calls running side by side. Plain functions run in threads."""
        run, offload = self._integration.run(session, can_pause=False), self._integration.offload

        async def answer(job: Job) -> None:
            if job.function is not None and job.call is not None:
                try:
                    execution = await offload(self._admit, run, job, job.call)
                    job.complete(await execution.arun(partial(job.function.arun, job.keywords)))
                except Exception as error:
                    job.fail(error)

        try:
            jobs, answers = await offload(self._open, run, reply, history, undo=lambda _: run.close_turn())
            await asyncio.gather(*map(answer, jobs))
        finally:
            await offload(run.close_turn)
        return self._answers(jobs) if jobs else answers

    def _offered(self, session: Session | None) -> list[Function]:
        """The functions that the request must define. One that is also in `hosted` has its definition there."""
        names = session.allowed_tools(self.functions) if session else self.functions
        defined = {definition.get("name") or definition.get("type") for definition in self.hosted}
        return [self.functions[name] for name in names if name not in defined]

    def _declare_tools(self, hosted: list[str]) -> None:
        self._integration.declare_tools(self.functions, Function.schema_for_rules, hosted=self._hosted_names + hosted)

    def _open(self, run: AgentRun, given: Any, history: History) -> tuple[list[Job], Answers]:
        """The jobs to do, with their places reserved. Without any, the answers."""
        reply, answers = self._read(given), Answers()
        if reply.progress == "pending":
            return [], answers
        self._declare_tools(reply.hosted)
        self._follow(run, history, reply)
        said = Said("assistant", reply.text)
        if reply.calls or reply.progress == "paused":
            if reply.text:
                run.report(said)
            jobs = [self._job(requested, reply.is_whole) for requested in reply.calls]
            if len(jobs) > 1:  # a lone call is a turn of its own
                run.reserve([job.call for job in jobs if job.call is not None])
            return jobs, answers
        finish = run.finish(said)
        if finish.send_back is not None:
            answers.append({"role": "user", "content": finish.send_back})
        else:
            answers.done, answers.debt = True, finish.debt
        return [], answers

    def _follow(self, run: AgentRun, history: History, reply: Reply) -> None:
        had_paused, pauses = run.note(_MODEL_PAUSED), reply.progress == "paused"
        if had_paused or pauses:
            run.note(_MODEL_PAUSED, pauses or None)
        # A model that goes on from its own reply has not heard from the user again.
        if not (had_paused and history and not isinstance(history, str) and field(history[-1], "role") != "user"):
            follow(run, history, self._bind, self._with_rules_names)

    def _job(self, requested: Requested, is_whole: bool) -> Job:
        job = Job(requested)
        tool, job.function = self._find(requested.name, requested.namespace)
        try:
            if not is_whole:
                raise ValueError(CUT_OFF)
            if job.function is None:
                raise ValueError(f"There is no such tool. The tools are: {', '.join(self.functions)}.")
            job.keywords = job.function.keywords(requested.arguments)
        except ValueError as error:
            job.fail(cannot_run(requested.name, error))
        else:
            job.call = ToolCall(requested.id, tool, job.function.arguments(job.keywords))
        return job

    def _find(self, name: str, namespace: str | None) -> tuple[str, Function | None]:
        """The name that the rules know a tool by, and its function."""
        if not namespace:
            return name, self.functions.get(name)
        qualified = f"{namespace}.{name}"
        if qualified in self.functions:
            return qualified, self.functions[qualified]
        return name_for_rules(self.guard.policy, name, qualified), self.functions.get(name)

    def _admit(self, run: AgentRun, job: Job, call: ToolCall) -> Execution:
        execution = run.admit(call, bind=self._bind, is_final=True)
        if execution.edited is not None and job.function is not None:
            job.keywords, job.note = job.function.keywords(execution.edited), execution.edit_note
        return execution

    def _bind(self, tool: str, given: Any) -> Any:
        function = self.functions.get(tool) or self.functions.get(tool.rpartition(".")[2])
        return given if function is None else function.arguments(function.keywords(given))

    def _with_rules_names(self, items: list[Any]) -> list[Any]:
        """A past call in a namespace gets the name that it was judged under."""
        return [
            item | {"name": self._find(item["name"], item["namespace"])[0], "namespace": None}
            if isinstance(item, dict) and item.get("namespace") and "name" in item
            else item
            for item in items
        ]

    def _answers(self, jobs: list[Job]) -> Answers:
        for job in jobs:
            if job.note:
                job.answer = with_note(job.answer, job.note)
        answers = Answers(self._write(jobs))
        answers.refused = [job.refusal for job in jobs if job.refusal is not None]
        return answers
