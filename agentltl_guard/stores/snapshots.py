# TEMPORARY: until stores/sessions.py and cli/sessions.py no longer import these
from typing import Any

HEAD, STANDING = ("head",), ("standing",)
head_cells: Any = None
take_up: Any = None
