"""The object that stands in for a guarded function. It keeps the function's name, signature and kind."""

from copy import deepcopy
from typing import Any, Self, SupportsIndex

import wrapt


class _GuardedMethod(wrapt.BoundFunctionWrapper):  # type: ignore[type-arg]
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self if self._self_instance is None else getattr(deepcopy(self._self_instance, memo), self.__name__)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        owner = self._self_owner if self._self_instance is None else self._self_instance
        return getattr, (owner, self.__name__)


class GuardedFunction(wrapt.FunctionWrapper):  # type: ignore[type-arg]
    """It is copied and pickled as a function is: by reference, so the copy is guarded too."""

    __bound_function_wrapper__ = _GuardedMethod

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce_ex__(self, protocol: SupportsIndex) -> str:
        return str(getattr(self, "__qualname__", type(self.__wrapped__).__qualname__))
