"""What a policy declares under `remember`: all that its expressions can know of the past."""

from copy import copy
from typing import Literal

from agentltl_guard.errors import PolicyError
from agentltl_guard.logic.formulas import (
    Call,
    Ended,
    ExpressionText,
    Formula,
    State,
    Succeeded,
    as_expression,
    free_variables,
)
from agentltl_guard.logic.targets import Target, alternatives, as_target
from agentltl_guard.values.times import Duration, seconds

Kind = Literal["record", "total", "texts"]


class Remember:
    """One source of an entry under a policy's `remember`: the latest record, a total, or texts.

    Args:
        source: A target. Its successful endings, or its states, are recorded.
        key: An expression. The entry is then a table, with one record, total or set of texts for each key.
        value: An expression for what is kept: the `result`, a state's `data` or the `item`, unless given.
        each: An expression for a list. There is one record for each element, which is `item`.
        forget: A target. When it begins, what is kept under its key is dropped.
        within: A duration after which a record, or a part of a total, expires.
        sum: An expression to add up, in place of `value`. `count=True` adds 1.
        text: An expression whose strings are kept for searching with `in`, in place of `value`.

    >>> order = Remember("get_order", key="args.id", forget="modify_order")
    >>> rule = Rule("pending", Require(Call("cancel", that='order[args.id].status == "pending"')))
    >>> policy = Policy([rule], remember={"order": order})
    """

    def __init__(
        self,
        source: Target,
        *,
        key: "ExpressionText | None" = None,
        value: "ExpressionText | None" = None,
        each: "ExpressionText | None" = None,
        forget: Target | None = None,
        within: Duration | None = None,
        sum: "ExpressionText | None" = None,
        count: bool = False,
        text: "ExpressionText | None" = None,
    ) -> None:
        given = [each for each in (value, sum, "1" if count else None, text) if each is not None]
        if len(given) > 1:
            raise PolicyError("An entry keeps one thing: give only one of `value`, `sum`, `count` and `text`.")
        self.kind: Kind = "total" if count or sum is not None else "record" if text is None else "texts"
        self.target = as_target(source)
        self.forget = None if forget is None else as_target(forget)
        self.within = seconds(within)
        self.key = None if key is None else as_expression(key)
        self.each = None if each is None else as_expression(each)
        self._has_own_value = bool(given)
        self.value = as_expression(given[0] if given else self._default_value())
        self._check()

    def with_states(self, states: frozenset[str]) -> "Remember":
        """As it reads in a policy that declares these `states`, which give their `data` and no `result`."""
        if self._has_own_value or not states:
            return self
        source = copy(self)
        source.value = as_expression(self._default_value(states))
        return source

    def _default_value(self, states: frozenset[str] = frozenset()) -> str:
        if self.each is not None:
            return "item"
        are_states = {
            isinstance(atom, State) or (isinstance(atom, Call) and states.issuperset(atom.names))
            for atom in alternatives(self.target)
        }
        if len(are_states) > 1:
            raise PolicyError("A tool gives a `result` and a state `data`, so each needs a source of its own.")
        return "data" if True in are_states else "result"

    def _check(self) -> None:
        for target in self.targets:
            if variables := free_variables(target):
                raise PolicyError(f"`remember` has no variables, so ${min(variables)} ties nothing. Use `key`.")
        for atom in alternatives(self.target):
            if isinstance(atom, Ended) and not isinstance(atom, Succeeded) and self.kind == "record":
                raise PolicyError("Only a call that succeeded gives a record.")
        if self.each is not None and self.key is None and self.kind == "record":
            raise PolicyError("`each` gives several records, so it needs a `key` to tell them apart.")

    @property
    def targets(self) -> list[Formula]:
        return [self.target] if self.forget is None else [self.target, self.forget]

    def __repr__(self) -> str:
        options = {"key": self.key, self.kind: self.value, "each": self.each, "forget": self.forget}
        given = [f"{name}={str(value)!r}" for name, value in options.items() if value is not None]
        return f"Remember({', '.join([str(self.target), *given])}, within={self.within})"
