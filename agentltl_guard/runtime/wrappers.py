"""Run a tool between `begin` and `end`: the decorator, the executor wrapper, and what adapters share with them."""

import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import TYPE_CHECKING, Any, TypeVar, cast

import wrapt

from agentltl_guard.errors import StoreError
from agentltl_guard.logic.values import as_arguments
from agentltl_guard.runtime.decision import Decision, Refused
from agentltl_guard.runtime.session import Session
from agentltl_guard.runtime.telemetry import log

if TYPE_CHECKING:
    from agentltl_guard.runtime.guard import Guard

F = TypeVar("F", bound=Callable[..., Any])


class Passage:
    """An admitted call on its way through the layers of one guard, so that it counts once.

    While it is the guard's current passage, the next layer that sees the same tool takes the call over.
    """

    __slots__ = ("decision", "entered", "layers", "pauses", "read", "session", "taken")

    def __init__(
        self,
        session: Session,
        decision: Decision,
        layers: tuple[object, ...] = (),
        pauses: tuple[type[BaseException], ...] = (),
        read: Callable[[Any], tuple[Any, object]] | None = None,
    ) -> None:
        """After one of the exceptions in `pauses` the call stays running, for its adapter to resume or settle.
        `read` takes a result out of its framework's dress, and gives it with the error that it stands for."""
        self.session, self.decision, self.layers = session, decision, layers
        self.pauses, self.read, self.taken = pauses, read, False
        self.entered = session.guard.current.get()  # a block opened inside the call takes precedence over it

    def end(self, result: Any = None, error: object = None) -> None:
        """Unless an inner layer has taken the call over: that one saw the real outcome."""
        if not self.taken and not (self.pauses and isinstance(error, self.pauses)):
            self.taken = True
            if self.read is not None and error is None:
                result, error = self.read(result)
            try:
                self.session.end(self.decision, result, error)
            except StoreError as failure:  # the tool has run, so its result must not be lost; the call stays counted
                log("error", "ending not stored", error=str(failure), session=self.session.id)


def enter(guard: "Guard", session: Session | None, tool: str, arguments: Any, layer: object, hold: bool) -> Passage:
    outer = guard.passage.get()
    if outer is None:
        if session is None:
            session = entered[0] if (entered := guard.current.get()) else guard.current_session(tool)
        passage = Passage(session, session.begin(tool, arguments, hold=hold), (layer,))
    else:
        passage = _enter_inside(outer, session or guard.current_session(tool), tool, arguments, layer, hold)
    if not passage.decision.allowed:
        raise Refused(passage.decision)
    return passage


def _enter_inside(outer: Passage, session: Session, tool: str, arguments: Any, layer: object, hold: bool) -> Passage:
    same = outer.session is session and outer.decision.tool == tool and layer not in outer.layers
    with session.guard.handover:
        takes_over = same and not outer.taken
        outer.taken = outer.taken or takes_over
    if takes_over:
        return Passage(
            session,
            session.claim(outer.decision, arguments, inner_layer=True),
            (*outer.layers, layer),
            outer.pauses,
            outer.read,
        )
    return Passage(session, session.begin(tool, arguments, hold=hold, retry=same), (layer,))


async def _enter_async(guard: "Guard", session: Session | None, tool: str, arguments: Any, layer: object) -> Passage:
    """The call is held, so that its place can be handed back if the caller is cancelled meanwhile."""
    session = session or guard.current_session(tool)
    return await session.offload(enter, guard, session, tool, arguments, layer, True)


def _run(passage: Passage, function: Callable[..., Any], args: Any, kwargs: Any, announces: bool) -> Any:
    """A passage that is announced can be taken over by a layer further in."""
    passages = passage.session.guard.passage
    token = passages.set(passage) if announces else None
    try:
        result = function(*args, **kwargs)
    except BaseException as error:
        passage.end(error=error)
        raise
    finally:
        if token is not None:
            passages.reset(token)
    if hasattr(result, "__await__"):  # the work has only been set up
        return _awaited(passage, lambda: result, (), {}, True)
    passage.end(result)
    return result


async def _awaited(
    passage: Passage, function: Callable[..., Awaitable[Any]], args: Any, kwargs: Any, announces: bool
) -> Any:
    session, guard = passage.session, passage.session.guard
    token = guard.passage.set(passage) if announces else None
    result = error = None
    try:
        result = await function(*args, **kwargs)
        return result
    except BaseException as caught:
        error = caught
        raise
    finally:
        if error is not None and isinstance(
            error, GeneratorExit
        ):  # dropped, so it can neither wait nor touch its context
            passage.end(error=error)
        else:
            if token is not None:
                guard.passage.reset(token)
            if guard.store is None:
                passage.end(result, error)
            else:
                await session.offload(passage.end, result, error)


def _is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def guarded_executor(guard: "Guard", execute: F, session: Session | None) -> F:
    layer, decorated, guard.has_executors = object(), guard.decorated, True
    try:
        names = [*inspect.signature(execute).parameters, "", ""][:2]
    except ValueError:
        names = ["name", "arguments"]

    def request(args: Any, kwargs: Any) -> tuple[str, Any]:
        """Without a mapping of arguments, the other keywords are the arguments."""
        keywords = {name: value for name, value in kwargs.items() if args or name != names[0]}
        tool = args[0] if args else kwargs.get(names[0])
        arguments = args[1] if len(args) > 1 else kwargs.get(names[1], keywords)
        return tool, {**decorated[tool], **as_arguments(arguments)} if decorated.get(tool) else arguments

    def run(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
        tool, arguments = args if len(args) == 2 and args[0] not in decorated else request(args, kwargs)
        return _run(enter(guard, session, tool, arguments, layer, tool in decorated), wrapped, args, kwargs, True)

    async def run_async(wrapped: Any, _: Any, args: Any, kwargs: Any) -> Any:
        tool, arguments = args if len(args) == 2 and args[0] not in decorated else request(args, kwargs)
        if guard.may_wait:
            passage = await _enter_async(guard, session, tool, arguments, layer)
        else:
            passage = enter(guard, session, tool, arguments, layer, tool in decorated)
        return await _awaited(passage, wrapped, args, kwargs, True)

    return cast(F, wrapt.FunctionWrapper(execute, run_async if _is_async(execute) else run))


def guarded_tool(guard: "Guard", function: F, tool: str) -> F:
    if getattr(function, "_self_guarded_as", None) == (guard, tool):
        return function
    layer, named = object(), _Binder(function)

    def run(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        passage = enter(guard, None, tool, named.bind(instance, args, kwargs), layer, False)
        return _run(passage, wrapped, args, kwargs, guard.has_executors)

    async def run_async(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        arguments = named.bind(instance, args, kwargs)
        if guard.may_wait:
            passage = await _enter_async(guard, None, tool, arguments, layer)
        else:
            passage = enter(guard, None, tool, arguments, layer, False)
        return await _awaited(passage, wrapped, args, kwargs, guard.has_executors)

    # A generator begins at its first step and ends when it is used up. Its result is the list of what it yielded.
    reads_result = any(
        sensor.conditions for _, sensors, _ in guard.policy.program.calls[tool].endings for sensor in sensors
    )

    def generate(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Generator[Any, Any, Any]:
        passage, items = enter(guard, None, tool, named.bind(instance, args, kwargs), layer, False), list[Any]()
        try:
            generator = wrapped(*args, **kwargs)
            step, sent = generator.send, None
            while True:
                item = step(sent)
                items += [item] if reads_result else []
                try:
                    step, sent = generator.send, (yield item)
                except GeneratorExit:
                    generator.close()
                    raise
                except BaseException as thrown:
                    step, sent = generator.throw, thrown
        except StopIteration as stop:
            passage.end(items)
            return stop.value
        except BaseException as error:
            passage.end(error=error)
            raise

    async def generate_async(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> AsyncGenerator[Any, Any]:
        passage = await _enter_async(guard, None, tool, named.bind(instance, args, kwargs), layer)
        items: list[Any] = []
        try:
            generator = wrapped(*args, **kwargs)
            step, sent = generator.asend, None
            while True:
                item = await step(sent)
                items += [item] if reads_result else []
                try:
                    step, sent = generator.asend, (yield item)
                except GeneratorExit:
                    await generator.aclose()
                    raise
                except BaseException as thrown:
                    step, sent = generator.athrow, thrown
        except BaseException as error:
            await passage.session.offload(passage.end, items, None if isinstance(error, StopAsyncIteration) else error)
            if not isinstance(error, StopAsyncIteration):
                raise

    plain = getattr(function, "__func__", function)
    wrapper: Any = run_async if _is_async(plain) else run
    if inspect.isgeneratorfunction(plain) or inspect.isasyncgenfunction(plain):
        wrapper = generate if inspect.isgeneratorfunction(plain) else generate_async
    guard.register(tool, named.schema, named.defaults)
    guarded: Any = wrapt.FunctionWrapper(function, wrapper)
    guarded._self_guarded_as = guard, tool
    return cast(F, guarded)


class _Binder:
    """Arguments as the tool will get them: positionals named, defaults filled."""

    def __init__(self, function: Any) -> None:
        is_descriptor = isinstance(function, classmethod | staticmethod)
        parameters = inspect.signature(function.__func__ if is_descriptor else function).parameters.values()
        self.positional = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        self.after_self = self.positional if inspect.ismethod(function) else self.positional[1:]
        self.defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self.rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), None)
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self.schema = {"properties": {p.name: True for p in parameters}, "additionalProperties": takes_any}

    def bind(self, instance: Any, args: Any, kwargs: Any) -> dict[str, Any]:
        arguments: dict[str, Any] = self.defaults | kwargs
        if args:
            names = self.positional if instance is None else self.after_self
            arguments.update(zip(names, args))  # noqa: B905  (the keyword costs as much as the rest)
            if self.rest:
                arguments[self.rest] = args[len(names) :]
        return arguments
