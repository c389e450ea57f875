"""Makes a new account or region cheap, by leaving until it is needed what is seldom needed."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.iam import models as iam
from moto.iam.aws_managed_policies import aws_managed_policies_data
from moto.kms import models as kms

from emulator.patch import Method, around, define


def account_of(access_key: str) -> str:
    """Moto's own search sets up IAM in every partition of every account that it passes."""
    for account, _, backend in iam.iam_backends.iter_backends():
        if access_key in getattr(backend, "access_keys", ()):
            return account
    return DEFAULT_ACCOUNT_ID


define(iam, "get_account_id_from", account_of)


@cache
def published_policies() -> Any:
    return json.loads(aws_managed_policies_data)


@around(iam.IAMBackend, "__init__")
def start_without_policies(original: Method, backend: Any, *args: Any, **kwargs: Any) -> None:
    original(backend, *args, **kwargs)
    del backend.aws_managed_policies, backend.managed_policies


def load_policies(backend: Any, name: str) -> Any:
    if name not in ("aws_managed_policies", "managed_policies"):
        raise AttributeError(name)
    backend.aws_managed_policies = [
        iam.AWSManagedPolicy.from_data(policy, backend.account_id, backend.region_name, data)
        for policy, data in published_policies().items()
    ]
    backend.managed_policies = backend._init_managed_policies()
    return vars(backend)[name]


define(iam.IAMBackend, "_init_aws_policies", lambda _: [])
define(iam.IAMBackend, "__getattr__", load_policies)


class LazyKey:
    """Moto gives even a symmetric key an RSA pair, as for each region's first encrypted volume."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self.made = cache(make)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.made(), name)


@around(kms, "generate_private_key")
def generate_when_used(original: Method, spec: str) -> Any:
    return LazyKey(lambda: original(spec)) if spec == "SYMMETRIC_DEFAULT" else original(spec)
