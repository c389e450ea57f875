"""Writes the XML of EC2 and the query services several times faster, byte for byte as moto does.

For each field of each object, moto works out anew which attributes may hold it. That depends only
on the field and the object's class, so it is worked out once here.
"""

from collections.abc import Callable
from typing import Any, NamedTuple
from xml.sax.saxutils import escape, quoteattr

from moto.core.constants import MISSING
from moto.core.serialize import AttributePickerContext, EC2Serializer, QuerySerializer
from moto.core.utils import get_value

from emulator.patch import Method, around, define


class Field(NamedTuple):
    key: str
    shape: Any
    sources: tuple[str, ...]
    read: Callable[[Any, str, Any], Any]
    transform: Method | None
    element: str | None
    """Set for text, which needs no further work."""


def fields_of(serializer: Any, value: Any, shape: Any) -> list[Field]:
    picker, fields = serializer._value_picker, []
    for key, member in shape.members.items():
        member.parent = shape
        context = AttributePickerContext(value, key, member)
        sources = tuple(dict.fromkeys(picker.get_possible_keys(context)))
        read: Method = getattr
        if any("." in source for source in sources):
            read = get_value
        elif type(value) is dict:
            read = dict.get
        elif hasattr(value, "__getitem__"):
            read = get_value
        path = ".".join([*serializer.path, key])
        transforms = (f for end, f in picker.response_transformers.items() if path.endswith(end))
        element = serializer.get_serialized_name(member, key)
        text = element if member.type_name == "string" else None
        fields.append(Field(key, member, sources, read, next(transforms, None), text))
    return fields


@around(QuerySerializer, "_serialize_type_structure")
def fill(original: Method, serializer: Any, parent: Any, value: Any, shape: Any, key: str) -> None:
    if value is None or not key or type(serializer) not in (QuerySerializer, EC2Serializer):
        original(serializer, parent, value, shape, key)
        return
    # Botocore makes a shape for each place in a reply, so the shape stands for the path too.
    known = vars(shape).setdefault("fields_by_class", {})
    if type(value) not in known:
        known[type(value)] = fields_of(serializer, value, shape)
    filled = parent[serializer.get_serialized_name(shape, key)] = {}
    for name, member, sources, read, transform, element in known[type(value)]:
        for source in sources:
            if (found := read(value, source, MISSING)) is not MISSING:
                break
        else:
            found = None
        if transform:
            found = transform(found)
        if found is None:
            continue
        if element:
            filled[element] = str(found)
        else:
            serializer._serialize(filled, found, member, name)


def render(name: str, value: Any) -> str:
    start = name
    if isinstance(value, str):
        inner = escape(value)
    elif isinstance(value, dict):
        inner = "".join([render(key, child) for key, child in value.items() if key != "@xmlns"])
        if "@xmlns" in value:
            start += f" xmlns={quoteattr(value['@xmlns'])}"
    elif isinstance(value, list):
        return "".join([render(name, item) for item in value])
    else:
        inner = "" if value is None else escape(str(value))
    return f"<{start}>{inner}</{name}>" if inner else f"<{start}/>"


def render_body(_: Any, body: dict[str, Any]) -> str:
    return "".join(render(name, value) for name, value in body.items())


def render_document(serializer: Any, body: dict[str, Any]) -> str:
    return '<?xml version="1.0" encoding="utf-8"?>\n' + render_body(serializer, body)


define(QuerySerializer, "_serialize_body", render_body)
define(EC2Serializer, "_serialize_body", render_document)
