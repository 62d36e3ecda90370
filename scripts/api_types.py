#!/usr/bin/env python3
"""Prints the API's answers as TypeScript, from the OpenAPI document of a gpu-testd.

scripts/api_types.py build/driver/gpu-testd > web/src/api/schema.ts
"""

import json
import re
import subprocess
import sys
from typing import Any

Schema = dict[str, Any]
WIDTH = 120


def spell(schema: Schema) -> str:
    kind = schema.get("type")
    if "$ref" in schema:
        name, _, key = schema["$ref"].removeprefix("#/components/schemas/").partition("/properties/")
        return f'{name}["{key}"]' if key else str(name)
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    if "anyOf" in schema or isinstance(kind, list):
        choices = " | ".join(map(spell, schema.get("anyOf") or [{"type": each} for each in schema["type"]]))
        return choices.replace("null | null", "null")
    if "prefixItems" in schema:
        return f"[{', '.join(map(spell, schema['prefixItems']))}]"
    if kind == "array":
        item = spell(schema["items"])
        return f"({item})[]" if " | " in item and item[0] not in "[{" else f"{item}[]"
    if kind == "object":
        return "{ " + "; ".join(f"{key}: {spell(value)}" for key, value in schema["properties"].items()) + " }"
    return "number" if kind == "integer" else str(kind)


def declare(name: str, schema: Schema) -> str:
    """An answer has all its fields, also those that a request may leave out."""
    lines = [f"export interface {name}{''.join(f' extends {spell(base)}' for base in schema.get('allOf', []))} {{"]
    for key, value in schema["properties"].items():
        line = f"  {key}: {spell(value)};"
        lines += ["  // prettier-ignore", line] if len(line) > WIDTH else [line]
    return "\n".join([*lines, "}"])


def names_in(value: object) -> set[str]:
    return set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(value)))


def main() -> None:
    document = json.loads(subprocess.check_output([sys.argv[1], "openapi"]))
    schemas = document["components"]["schemas"]
    # The routes of joined hosts take no cookie, so no page calls them.
    routes = [methods for path, methods in document["paths"].items() if not path.startswith("/api/v1/hosts/")]
    names = names_in([operation["responses"] for methods in routes for operation in methods.values()])
    while more := names_in([schemas[name] for name in names]) - names:
        names |= more
    print("// The API's answers. scripts/api_types.py writes this file from the OpenAPI document: do not edit it.")
    for name in sorted(names):
        print(f"\n{declare(name, schemas[name])}")


if __name__ == "__main__":
    main()
