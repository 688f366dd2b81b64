"""The policy that a command is given: its argument, the `--predicates` option, and loading it."""

import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentltl_guard.errors import InputError

if TYPE_CHECKING:
    from agentltl_guard.policy.rules import Policy, Predicates

PolicyFile = Annotated[Path, typer.Argument(metavar="POLICY", help="The policy file.")]
PredicatesModule = Annotated[
    str | None,
    typer.Option(
        "--predicates",
        metavar="MODULE",
        help="A Python module or .py file with the policy's predicates: its PREDICATES mapping, or else its functions.",
    ),
]


def load_policy(path: Path, predicates: str | None) -> "Policy":
    from agentltl_guard.policy.rules import Policy

    return Policy.from_file(path, predicates=load_predicates(predicates))


def load_predicates(module: str | None) -> "Predicates":
    """The predicates of a module, named as `import` would name it or by the path of its file."""
    if module is None:
        return {}
    folder, name = (Path(module).parent, Path(module).stem) if module.endswith(".py") else (Path(), module)
    # Worker processes inherit the search path, and so can import the same functions.
    sys.path.append(str(folder.resolve()))
    try:
        imported = import_module(name)
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        raise InputError(f"--predicates {module}: {type(error).__name__}: {error}") from None
    if module.endswith(".py") and Path(imported.__file__ or "").resolve() != Path(module).resolve():
        raise InputError(f"--predicates {module}: another module is named {name!r}. Rename the file.")
    functions = {key: value for key, value in vars(imported).items() if callable(value) and not key.startswith("_")}
    return getattr(imported, "PREDICATES", functions)
