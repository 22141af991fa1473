"""Rewrites a tool's JSON Schema as one that providers take. One that they refuse fails the whole request.

What comes out allows all that the original does, and may allow more.
"""

from __future__ import annotations

import re
from typing import Any

from crystalcode.base.schema import referenced
from crystalcode.conversation import Json
from crystalcode.providers import wire
from crystalcode.providers.target import Target

UNIONS = ("anyOf", "oneOf")
# Anthropic or OpenAI refuse these at the root.
ROOT_RULES = (*UNIONS, "allOf", "$ref", "not", "enum", "const")
_ONE = ("items", "contains", "propertyNames", "if", "then", "else", "not")
_SEVERAL = (*UNIONS, "allOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "$defs", "definitions")
_REFERENCES_FOLLOWED = 200  # In one schema, since each may lead to several more.
_CHOICES_CHARACTERS = 600
_NOT_IN_RUST = r"\(\?<?[=!]|\\[1-9kZ0c]"  # DeepSeek compiles patterns without look-around or back-references.


def flattened(root: Json) -> Json:
    """One object with the properties of every alternative. It requires what all of them do."""
    if root.keys().isdisjoint(ROOT_RULES):
        return root
    references = iter(range(_REFERENCES_FOLLOWED))
    choices: list[str] = []

    def members(schema: Any, trail: tuple[Any, ...]) -> tuple[Json, list[str]]:
        if not isinstance(schema, dict):
            return {}, []
        parts = [members(part, trail) for part in _listed(schema.get("allOf"))]
        reference = schema.get("$ref")
        if reference and reference not in trail and next(references, None) is not None:
            parts.append(members(referenced(root, reference), (*trail, reference)))
        for keyword in UNIONS:
            if options := [members(option, trail) for option in _listed(schema.get(keyword))]:
                common = [name for name in options[0][1] if all(name in needs for _, needs in options)]
                parts.append((_either([properties for properties, _ in options]), common))
                choices.append(" or ".join(_outline(*option) for option in options))
        own = schema.get("properties")
        parts.append((own if isinstance(own, dict) else {}, _listed(schema.get("required"))))
        required = list(dict.fromkeys(n for _, needs in parts for n in needs if isinstance(n, str)))
        described = {name: rule for each, _ in parts for name, rule in each.items() if rule is not True}
        return dict.fromkeys(
            [*(name for each, _ in parts for name in each), *required], True
        ) | described, required

    properties, required = members(root, ("#",))
    flat = {name: rule for name, rule in root.items() if name not in (*ROOT_RULES, "required")}
    flat |= {"type": "object", "properties": properties}
    if choices:
        told = f"Send one of these forms: {'; and '.join(choices)[:_CHOICES_CHARACTERS]}."
        flat["description"] = f"{root.get('description') or ''} {told}".strip()
    return {**flat, "required": required} if required else flat


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _outline(properties: Json, required: list[str]) -> str:
    def member(name: str) -> str:
        rule = properties.get(name)
        fixed = f"={wire.dumps(rule['const']).decode()}" if isinstance(rule, dict) and "const" in rule else ""
        return name + ("" if name in required else "?") + fixed

    return f"{{{', '.join(map(member, dict.fromkeys([*required, *properties])))}}}"


def _either(options: list[Json]) -> Json:
    rules: dict[str, list[Any]] = {}
    for properties in options:
        for name, rule in properties.items():
            if rule not in rules.setdefault(name, []):
                rules[name].append(rule)
    return {name: {"anyOf": found} if found[1:] else found[0] for name, found in rules.items()}


def _compiles(pattern: Any) -> bool:
    try:
        return bool(re.compile(pattern)) and not re.search(_NOT_IN_RUST, pattern)
    except (re.error, TypeError, OverflowError, RecursionError):
        return False


def fitted(root: Json, target: Target) -> Json:
    # Ollama drops a reference, whichever of its routes is used.
    inlines = "ollama" in (target.protocol, target.provider)
    references = iter(range(_REFERENCES_FOLLOWED))

    def fit(schema: Any, trail: tuple[Any, ...]) -> Any:
        if not isinstance(schema, dict):  # Ollama refuses `true`.
            return {}
        if "$ref" in schema:
            reference, beside = schema["$ref"], {k: v for k, v in schema.items() if k != "$ref"}
            is_kept = isinstance(reference, str) and re.fullmatch(r"#/(\$defs|definitions)/[^/]+", reference)
            if inlines or not (is_kept and referenced(root, reference)):
                ends = reference in trail or next(references, None) is None
                found = {} if ends else referenced(root, reference)
                return fit((found if isinstance(found, dict) else {}) | beside, (*trail, reference))
        made = dict(schema)
        for keyword, value in schema.items():
            if keyword in _NAMED and isinstance(value, dict):
                made[keyword] = {name: fit(each, trail) for name, each in value.items() if each is not False}
            elif keyword in _SEVERAL and isinstance(value, list):
                made[keyword] = [fit(each, trail) for each in value]
            elif keyword == "items" and isinstance(value, list):  # A tuple, as old drafts write it.
                made[keyword] = {"anyOf": [fit(each, trail) for each in value]} if value else {}
            elif keyword in _ONE or (keyword == "additionalProperties" and isinstance(value, dict)):
                made[keyword] = fit(value, trail)
        if "array" in _listed(kind := schema.get("type")) or kind == "array":
            made.setdefault("items", {})
        if "pattern" in made and "deepseek" in (target.protocol + target.model).lower():
            return made if _compiles(made["pattern"]) else wire.merged(made, {"pattern": None})
        return made

    try:
        flat = flattened(root)
        whole: Json = fit(
            wire.merged(flat, {"$defs": None, "definitions": None}) if inlines else flat, ("#",)
        )
    except RecursionError:
        return {"type": "object", "properties": {}}
    return whole
