"""Seeded JSON schemas."""

PATTERNS = [r"^\d{2,4}$", r"^\{.*}$", r"^[a-c]+-\w\w$", r'^("|\\){2}$', r"x", r"^(ab|cd)?$"]
WORDS = ["a", "name", 'say "hi"', "back\\slash", "é🦀", "two\nlines", "</s>", ""]


def random_schema(rng, depth=2):
    """Some have a keyword that no grammar can keep."""
    low = rng.randint(-20, 20)
    leaves = [
        {"type": "string", "minLength": rng.randrange(3), "maxLength": rng.randint(3, 9)},
        {"type": "string", "pattern": rng.choice(PATTERNS), "maxLength": 12},
        {"type": "string", "format": rng.choice(["date", "uuid", "colour"]), "maxLength": 40},
        {"type": "integer", "minimum": low, "maximum": low + rng.randrange(30)},
        {"type": "integer", "exclusiveMinimum": low, "maximum": 99, "multipleOf": 7},
        {"type": "number", "minimum": low / 4, "exclusiveMaximum": low / 4 + 1},
        {"type": ["boolean", "null"]},
        {"enum": rng.sample([*WORDS, 1, 2.5, None, [1], {"a": 1}], 3)},
        {"const": rng.choice(WORDS)},
    ]
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(leaves)
    parts = [random_schema(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    names = rng.sample(WORDS, len(parts))
    record = {
        "type": "object",
        "properties": dict(zip(names, parts, strict=True)),
        "required": names[: rng.randint(0, len(names))],
        "additionalProperties": False,
    }
    array = {"type": "array", "items": parts[0], "minItems": rng.randrange(3), "maxItems": 3}
    return rng.choice(
        [
            *[record] * 3,
            *[{key: record[key] for key in ("type", "properties")}] * 2,
            *[array] * 2,
            {"type": "array", "prefixItems": parts, "items": False},
            {"anyOf": parts},
            {"oneOf": parts},
            {"allOf": [record, {"required": names}]},
            array | {"uniqueItems": True},
            {"not": parts[0]},
        ]
    )


def strict(schema):
    return {"type": "json_schema", "json_schema": {"name": "x", "strict": True, "schema": schema}}


def tool(parameters, name="look"):
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def forced(parameters):
    choice = {"type": "function", "function": {"name": "look"}}
    return {"tools": [tool(parameters)], "tool_choice": choice}
