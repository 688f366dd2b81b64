"""The JSON Schema of policy files, for editors. `python -m agentltl_guard.policy.editors` writes it anew."""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from agentltl_guard.policy.schema import File

SCHEMA_FILE = Path(__file__).with_name("policy.schema.json")


class _ForPeople(GenerateJsonSchema):
    """An editor shows titles and defaults, so those that only repeat a Python name or say None are left out."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        described = super().default_schema(schema)
        if described.get("default") in (None, [], {}):
            described.pop("default", None)
        return described


def policy_schema() -> dict[str, Any]:
    schema = File.model_json_schema(schema_generator=_ForPeople)
    return {"$schema": _ForPeople.schema_dialect, **schema, "title": "agentltl-guard policy"}


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json.dumps(policy_schema(), indent=1) + "\n", "utf-8")
