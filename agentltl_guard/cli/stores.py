"""The store that a command works on."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from agentltl_guard.stores.store import Store

StoreUrl = Annotated[str, typer.Argument(metavar="STORE", help="sqlite:///file.db or redis://host:port")]


def existing_store(url: str) -> "Store":
    """A mistyped URL must not make a new store."""
    from agentltl_guard.stores.store import open_store

    return open_store(url, must_exist=True)
