"""GitHub's published OpenAPI description and GraphQL schema, to which the fake is held."""

import json
import re
from functools import cache

import graphql
import jsonschema

from support.forges import TOOLS

OPENAPI = TOOLS / "github/node_modules/@octokit/openapi/generated/api.github.com.json"
SCHEMA = TOOLS / "github/node_modules/@octokit/graphql-schema/schema.graphql"
BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


@cache
def graphql_schema():
    return graphql.build_schema(SCHEMA.read_text(), assume_valid=True, no_location=True)


@cache
def _description():
    return json.loads(OPENAPI.read_text())


def _resolved(node):
    while "$ref" in node:
        _, section, kind, name = node["$ref"].split("/")
        node = _description()[section][kind][name]
    return node


def _nullable_type(validator, wanted, instance, schema):
    if not (instance is None and schema.get("nullable")):
        yield from jsonschema.Draft4Validator.VALIDATORS["type"](
            validator, wanted, instance, schema
        )


def _nullable_enum(validator, wanted, instance, schema):
    if not (instance is None and schema.get("nullable")):
        yield from jsonschema.Draft4Validator.VALIDATORS["enum"](
            validator, wanted, instance, schema
        )


def _reference(validator, reference, instance, schema):
    yield from validator.descend(instance, _resolved(schema))


def _known_properties(validator, properties, instance, schema):
    """The description allows any other key, which would let a misspelt one through."""
    yield from jsonschema.Draft4Validator.VALIDATORS["properties"](
        validator, properties, instance, schema
    )
    if (
        isinstance(instance, dict)
        and schema.get("is_closed")
        and (unknown := instance.keys() - properties.keys())
    ):
        yield jsonschema.ValidationError(f"not in the description: {unknown}")


_Validator = jsonschema.validators.extend(
    jsonschema.Draft4Validator,
    {
        "type": _nullable_type,
        "enum": _nullable_enum,
        "$ref": _reference,
        "properties": _known_properties,
    },
)


def _validate(instance, schema):
    if error := next(_Validator(schema).iter_errors(instance), None):
        raise AssertionError(f"{error.json_path}: {error.message[:300]}")


def _filled(schema, given):
    """Adds blanks for the required fields that the fake has no opinion on."""
    schema = _resolved(schema)
    if isinstance(given, list) and "items" in schema:
        return [_filled(schema["items"], each) for each in given]
    if "allOf" in schema:  # a record, and then optional additions to it
        return _filled(schema["allOf"][0], given)
    if not isinstance(given, dict) or "properties" not in schema:
        return given
    properties = schema["properties"]
    assert given.keys() <= properties.keys(), (
        f"not in the description: {given.keys() - properties.keys()}"
    )
    blanks = {
        name: _blank(properties[name]) for name in schema.get("required", ()) if name not in given
    }
    return blanks | {name: _filled(properties[name], value) for name, value in given.items()}


def _blank(schema):
    schema = _resolved(schema)
    if schema.get("nullable"):
        return None
    if "enum" in schema:
        return schema["enum"][0]
    return BLANKS[schema["type"]] if schema.get("type") in BLANKS else _filled(schema, {})


class Operation:
    def __init__(self, method, template):
        self.method, self.template = method, template
        self.pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template))
        self._described = _description()["paths"][template][method.lower()]

    def checked_request(self, parameters, body):
        """The parameters of the path and the query, in their proper types."""
        known = {
            each["name"]: each for each in map(_resolved, self._described.get("parameters", ()))
        }
        typed = {}
        for name, value in parameters.items():
            assert name in known, f"{self.template} has no parameter {name}"
            schema = _resolved(known[name]["schema"])
            typed[name] = int(value) if schema.get("type") == "integer" else value
            _validate(typed[name], schema)
        if described := self._described.get("requestBody"):
            _validate(
                body,
                _resolved(described["content"]["application/json"]["schema"]) | {"is_closed": True},
            )
        else:
            assert body is None, f"{self.template} takes no body"
        return typed

    def checked_answer(self, status, body):
        assert str(status) in self._described["responses"], (
            f"{self.method} {self.template} never answers {status}"
        )
        content = _resolved(self._described["responses"][str(status)]).get("content")
        if not content:
            assert body is None
            return None
        schema = content["application/json"]["schema"]
        body = _filled(schema, body)
        _validate(body, schema)
        return body


def checked_error(body):
    """For the failures that any operation may have, and that few of them list."""
    _validate(body, {"$ref": "#/components/schemas/basic-error"})
    return body


def blank_of(name):
    return _filled({"$ref": f"#/components/schemas/{name}"}, {})
