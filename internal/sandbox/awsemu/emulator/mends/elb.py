"""Load balancers and target groups: names are limited and unique, and creates can be repeated."""

import re
from typing import Any

from moto.core.responses import ActionResult
from moto.elbv2.exceptions import DuplicateListenerError, ELBClientError
from moto.elbv2.models import AvailabilityZone, ELBv2Backend
from moto.elbv2.responses import ELBV2Response

from emulator.patch import Method, around, before

NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9-]{0,30}[A-Za-z0-9])?")
MAX_TAGGED_RESOURCES = 20


def create_once(original: Method, call: Any, kind: str, existing: Any) -> Any:
    name = call._get_param("Name")
    if not NAME.fullmatch(name) or (kind == "LoadBalancer" and name.startswith("internal-")):
        raise ELBClientError("ValidationError", f"The name '{name}' is too long or not valid")
    settings = {key: value for key, value in call.querystring.items() if not key.startswith("Tags")}
    if twin := next((r for r in existing.values() if r.name == name), None):
        if twin.created_with != settings:
            raise ELBClientError(f"Duplicate{kind}Name", f"'{name}' exists with other settings")
        return ActionResult({f"{kind}s": [twin]})
    reply = original(call)
    next(r for r in existing.values() if r.name == name).created_with = settings
    return reply


@around(ELBV2Response, "create_load_balancer")
def create_load_balancer(original: Method, call: Any) -> Any:
    return create_once(original, call, "LoadBalancer", call.elbv2_backend.load_balancers)


@around(ELBV2Response, "create_target_group")
def create_target_group(original: Method, call: Any) -> Any:
    return create_once(original, call, "TargetGroup", call.elbv2_backend.target_groups)


@around(ELBV2Response, "create_listener")
def create_listener(original: Method, call: Any) -> Any:
    balancer = call.elbv2_backend.load_balancers.get(call._get_param("LoadBalancerArn"))
    if not balancer:
        return original(call)
    settings, port = dict(call.querystring), str(call._get_param("Port"))

    def on_port() -> Any:
        return next((r for r in balancer.listeners.values() if str(r.port) == port), None)

    if twin := on_port():
        if twin.created_with != settings:
            raise DuplicateListenerError
        return ActionResult({"Listeners": [twin]})
    reply = original(call)
    on_port().created_with = settings
    return reply


@around(ELBv2Backend, "set_subnets")
def allow_one_zone(original: Method, elb: Any, arn: str, subnets: list[str], mappings: Any) -> Any:
    """Only an application load balancer needs two zones."""
    balancer = elb.load_balancers.get(arn)
    if len(subnets) != 1 or not balancer or balancer.type != "network":
        return original(elb, arn, subnets, mappings)
    balancer.subnets = [elb.ec2_backend.get_subnet(subnets[0])]
    return [AvailabilityZone(balancer.subnets[0])]


@before(ELBV2Response, "describe_tags")
def limit_resources(call: Any) -> None:
    if len(call._get_param("ResourceArns", [])) > MAX_TAGGED_RESOURCES:
        raise ELBClientError("ValidationError", "At most 20 resources can be described at once")
