"""Shortens the searches whose cost grows with a fleet. No answer changes."""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from moto.ec2 import utils
from moto.ec2.models.core import TaggedEC2Resource
from moto.ec2.models.tags import TagBackend
from moto.s3.models import S3Backend

from emulator.patch import Method, around, define

define(utils, "get_prefix", lru_cache(100_000)(utils.get_prefix))


def are_literal(patterns: Any) -> bool:
    return isinstance(patterns, list) and set("*?[").isdisjoint("".join(patterns))


@around(utils, "tag_filter_matches")
def compare_tag(original: Method, resource: Any, name: str, values: Any) -> Any:
    is_plain = getattr(type(resource), "get_tags", None) is TaggedEC2Resource.get_tags
    if is_plain and name.startswith("tag:") and are_literal(values):
        return resource.ec2_backend.tags.get(resource.id, {}).get(name[len("tag:") :]) in values
    return original(resource, name, values)


@around(TagBackend, "describe_tags")
def narrow_tags(original: Method, ec2: Any, filters: Any = None) -> Any:
    tags = ec2.tags
    if (ids := (filters or {}).get("resource-id")) and are_literal(ids):
        ordered = ids if len(ids) == 1 else filter(set(ids).__contains__, tags)
        tags = {one: tags[one] for one in ordered if one in tags}
    if (keys := (filters or {}).get("key")) and are_literal(keys):
        wanted = set(keys)
        tags = {
            one: {key: value for key, value in own.items() if key in wanted}
            for one, own in tags.items()
            if not wanted.isdisjoint(own)
        }
    return original(SimpleNamespace(tags=tags, VALID_TAG_FILTERS=ec2.VALID_TAG_FILTERS), filters)


@around(S3Backend, "list_objects")
def narrow_keys(original: Method, s3: Any, bucket: Any, prefix: Any, *args: Any, **kw: Any) -> Any:
    if prefix and bucket.name in s3.buckets:
        keys = {name: bucket.keys[name] for name in bucket.keys if name.startswith(prefix)}
        bucket = SimpleNamespace(keys=keys)
    return original(s3, bucket, prefix, *args, **kw)
