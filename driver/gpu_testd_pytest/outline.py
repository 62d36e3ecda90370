"""Divides Python source files into their functions and the rest, for `--changed`. It executes none of them.

Its arguments are paths. It prints a line of JSON for each: null if the file cannot be parsed.
"""

from __future__ import annotations

import ast
import json
import re
import sys
import tokenize
from collections.abc import Iterator
from typing import Any

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
CALLBACKS = (*FUNCTIONS, ast.Lambda, ast.GeneratorExp, ast.ClassDef)
CHANGING_METHODS = {"add", "append", "extend", "insert", "put", "register", "set", "setdefault", "update"}
CHANGING_FUNCTIONS = {"setattr", "__setattr__", "__setitem__"}
KEEPS_RESULTS = re.compile("cache|memo|once|lazy|singleton", re.IGNORECASE)

# Every class has one, so this name does not tell which is meant. The tracer notes each of its callers instead.
CONSTRUCTOR = "__init__"

# The name under which a function keeps results when nothing tells who will look for them.
ANYWHERE = "*"


def functions_in(scope: ast.AST, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A function within another is a part of that one."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, FUNCTIONS):
            yield prefix + node.name, node
        elif not isinstance(node, ast.expr):
            yield from functions_in(node, f"{prefix}{node.name}." if isinstance(node, ast.ClassDef) else prefix)


def first_line(node: Any) -> int:
    return int(min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))))


def last_name(node: ast.AST) -> str:
    return str(getattr(node, "id", "") or getattr(node, "attr", ""))


def changed_by(node: ast.AST) -> ast.AST | None:
    """The expression whose value this changes in place."""
    if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
        return node if isinstance(node, ast.Attribute) else node.value
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in CHANGING_METHODS:
        return node.func.value
    if isinstance(node, ast.Call) and last_name(node.func) in CHANGING_FUNCTIONS and node.args:
        return node.args[0]
    return None


def describe_links(function: Any) -> dict[str, Any]:
    """The names that it mentions, and those under which it may keep something for later calls."""
    mentions: set[str] = set()
    own: set[str] = set()
    stores: set[str] = set()
    changed: list[Any] = []
    yields = supplies = False
    for node in ast.walk(function):
        if isinstance(node, ast.Name):
            mentions.add(node.id)
            if isinstance(node.ctx, ast.Store):
                own.add(node.id)
            continue
        if isinstance(node, ast.Attribute):
            mentions.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isidentifier():
            mentions.add(node.value)
        elif isinstance(node, ast.arg):
            own.add(node.arg)
        elif isinstance(node, ast.alias):
            mentions.add(node.name)
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            stores.update(node.names)
        yields = yields or isinstance(node, (ast.Yield, ast.YieldFrom))
        supplies = supplies or (node is not function and isinstance(node, CALLBACKS))
        if target := changed_by(node):
            changed.append(target)
    attributes = set()
    for target in changed:
        while isinstance(target, ast.Subscript):
            target = target.value
        base = target
        while isinstance(base, (ast.Attribute, ast.Subscript)):
            base = base.value
        if not isinstance(base, ast.Name) or base.id not in own:
            stores.add(last_name(target))
        elif base is not target:
            attributes.add(last_name(target))
    return {
        "mentions": mentions - {CONSTRUCTOR},
        "stores": stores - {""},
        "attributes": attributes,
        # Whoever gets a callback may keep its result, and never call it again.
        "remembers": bool(changed or stores or supplies),
        "yields": yields,
    }


def outline(path: str) -> dict[str, Any]:
    with tokenize.open(path) as file:
        source = file.read()
    tree = ast.parse(source)
    # Some errors of syntax are found only by the compiler.
    compile(source, path, "exec", dont_inherit=True)
    lines = ["", *source.split("\n")]
    rest = {
        number: lines[number] for node in tree.body for number in range(first_line(node), (node.end_lineno or 0) + 1)
    }
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom)]
    aliases = {each.asname: each.name for node in imports for each in node.names if each.asname}
    assignments = [node for node in tree.body if isinstance(node, (ast.Assign, ast.AnnAssign))]
    calls = [node for each in assignments for node in ast.walk(each) if isinstance(node, ast.Call)]
    wrapped = {last_name(node) for call in calls for argument in call.args for node in ast.walk(argument)}

    functions = []
    for name, node in functions_in(tree):
        links = describe_links(node)
        links["mentions"].update(aliases[each] for each in links["mentions"] & aliases.keys())
        decorators = "\n".join(lines[first_line(node) : node.lineno])
        if decorators and ("." not in name or KEEPS_RESULTS.search(decorators)):
            links["stores"].add(node.name)
        if node.name in wrapped:
            links["stores"].add(ANYWHERE)
        # The signature, the docstring and being a generator can all be seen without a call.
        has_docstring = ast.get_docstring(node, clean=False) is not None
        start = node.body[0]
        is_on_own_line = not lines[start.lineno].encode()[: start.col_offset].strip()
        body = start.end_lineno + 1 if has_docstring or not is_on_own_line else first_line(start)
        for number in range(body, node.end_lineno + 1):
            rest.pop(number, None)
        rest[node.lineno] += " yields" * links.pop("yields")
        text = "\n".join(lines[first_line(node) : node.end_lineno + 1])
        functions.append({"name": name, "first": first_line(node), "last": node.end_lineno, "text": text, **links})
    return {"rest": "\n".join(rest.values()), "functions": functions}


def main() -> None:
    for path in sys.argv[1:]:
        try:
            print(json.dumps(outline(path), default=sorted))
        except (OSError, SyntaxError, ValueError, RecursionError):
            print("null")


if __name__ == "__main__":
    main()
