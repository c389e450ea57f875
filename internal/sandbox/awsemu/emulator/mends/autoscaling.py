"""Scaling groups launch what their template says, and refuse what AWS refuses."""

from typing import Any

from moto.autoscaling.exceptions import AutoscalingClientError, ValidationError
from moto.autoscaling.models import (
    ASG_NAME_TAG,
    AutoScalingBackend,
    FakeAutoScalingGroup,
    InstanceState,
)
from moto.autoscaling.responses import AutoScalingResponse

from emulator.patch import Method, around, before, define


def existing_group(call: Any) -> Any:
    name = call._get_param("AutoScalingGroupName")
    if name not in call.autoscaling_backend.autoscaling_groups:
        raise ValidationError(f"AutoScalingGroup name not found - {name}")
    return call.autoscaling_backend.autoscaling_groups[name]


@before(AutoScalingResponse, "create_or_update_tags", "delete_tags")
def tags_need_their_group(call: Any) -> None:
    for tag in call._get_params().get("Tags", []):
        if tag["ResourceId"] not in call.autoscaling_backend.autoscaling_groups:
            raise ValidationError(f"Group {tag['ResourceId']} not found")


def primary_interface(data: Any) -> Any:
    return next((n for n in data.get("NetworkInterfaces", []) if not n.get("DeviceIndex")), {})


@before(AutoScalingResponse, "create_auto_scaling_group")
def check_new_group(call: Any) -> None:
    name, backend = call._get_param("AutoScalingGroupName"), call.autoscaling_backend
    if name in backend.autoscaling_groups:
        raise AutoscalingClientError("AlreadyExists", f"A group named {name} already exists")
    template = call._get_param("LaunchTemplate") or call._get_param(
        "MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification"
    )
    if not template:
        return
    ec2 = backend.ec2_backend
    if template_id := template.get("LaunchTemplateId"):
        ec2.get_launch_template(template_id)  # raises if there is none
    data = ec2._get_template_from_args(template).data
    if data.get("NetworkInterfaces") and data.get("SecurityGroupIds"):
        raise ValidationError("When a network interface is provided, the groups must be part of it")
    if nic_id := primary_interface(data).get("NetworkInterfaceId"):
        zone = ec2.get_network_interface(nic_id).subnet.availability_zone
        if call._get_param("VPCZoneIdentifier") or call._get_param("AvailabilityZones") != [zone]:
            raise ValidationError(f"A group that uses {nic_id} must name {zone} and no subnet")
        if call._get_int_param("MaxSize") > 1:
            raise ValidationError(f"A group that uses {nic_id} can hold only one instance")


@before(AutoScalingResponse, "update_auto_scaling_group")
def keep_settings_that_moto_drops(call: Any) -> None:
    group = existing_group(call)
    for attribute, parameter in [
        ("termination_policies", "TerminationPolicies"),
        ("capacity_rebalance", "CapacityRebalance"),
    ]:
        if (value := call._get_param(parameter)) is not None:
            setattr(group, attribute, value)


@around(FakeAutoScalingGroup, "update")
def keep_mixed_instances_policy(original: Method, group: Any, **changes: Any) -> None:
    sources = ["mixed_instances_policy", "launch_template", "launch_config_name"]
    if group.mixed_instances_policy and not any(changes.get(source) for source in sources):
        policy = group.mixed_instances_policy
        # Moto stored both the name and the id, and accepts only one.
        policy["LaunchTemplate"]["LaunchTemplateSpecification"].pop("LaunchTemplateName", None)
        changes["mixed_instances_policy"] = policy
    original(group, **changes)


@around(FakeAutoScalingGroup, "update")
def keep_capacity_within_sizes(original: Method, group: Any, **changes: Any) -> None:
    """Moto goes by the instances that there are, and checks nothing."""
    low, high, desired = (
        getattr(group, name) if changes.get(name) is None else changes[name]
        for name in ("min_size", "max_size", "desired_capacity")
    )
    if changes.get("desired_capacity") is None:
        desired = min(max(desired, low), high)
    if not low <= desired <= high:
        raise ValidationError(f"Desired capacity:{desired} must be between {low} and {high}")
    if desired != group.desired_capacity:
        changes["desired_capacity"] = desired
    original(group, **changes)
    group.desired_capacity = desired


@before(AutoScalingResponse, "delete_auto_scaling_group")
def refuse_to_delete_instances_unforced(call: Any) -> None:
    if existing_group(call).instance_states and not call._get_bool_param("ForceDelete"):
        raise AutoscalingClientError("ResourceInUse", "There are still instances in the group.")


@around(AutoScalingBackend, "update_attached_target_groups")
def tolerate_deleted_target_groups(original: Method, backend: Any, group_name: str) -> None:
    group = backend.autoscaling_groups[group_name]
    attached = group.target_group_arns
    group.target_group_arns = [a for a in attached if a in backend.elbv2_backend.target_groups]
    try:
        original(backend, group_name)
    finally:
        group.target_group_arns = attached


@around(AutoScalingBackend, "detach_load_balancers")
def tolerate_deleted_balancers(
    original: Method, backend: Any, group_name: str, load_balancer_names: list[str]
) -> None:
    group = backend.autoscaling_groups[group_name]
    kept = [name for name in group.load_balancer_names if name not in load_balancer_names]
    group.load_balancer_names = [
        name for name in load_balancer_names if name in backend.elb_backend.load_balancers
    ]
    if group.load_balancer_names:
        original(backend, group_name, load_balancer_names)
    group.load_balancer_names = kept


@around(FakeAutoScalingGroup, "replace_autoscaling_group_instances")
def launch_from_template(original: Method, group: Any, count: int, tags: dict[str, str]) -> None:
    if not group.ec2_launch_template:
        original(group, count, tags)
        return
    # As on AWS, a launch that cannot work leaves the group short and fails no call.
    if group.ec2_launch_template.id not in group.ec2_backend.launch_templates:
        return
    version = group.ec2_launch_template.get_version(group.launch_template_version)
    for _ in range(count):
        if network := place(group, version.data):
            launch(group, version, {**version.instance_tags, **tags}, network)


def place(group: Any, data: Any) -> dict[str, Any] | None:
    """Returns the network arguments for one more instance, or None if it has nowhere to go."""
    wanted = primary_interface(data)
    if nic_id := wanted.get("NetworkInterfaceId"):
        nic = group.ec2_backend.enis.get(nic_id)
        if not nic or nic.instance:
            return None
        return {"nics": [wanted], "subnet_id": nic.subnet.id, "private_ip": nic.private_ip_address}
    network = {
        "nics": [{**wanted, "DeviceIndex": 0, "DeleteOnTermination": True, "Groups": []}],
        "security_group_ids": wanted.get("Groups") or data.get("SecurityGroupIds", []),
        "placement": group.availability_zones[0],
    }
    if group.vpc_zone_identifier:
        used = [state.instance.subnet_id for state in group.instance_states]
        network["subnet_id"] = min(group.vpc_zone_identifier.split(","), key=used.count)
    return network


def launch(group: Any, version: Any, tags: dict[str, str], network: dict[str, Any]) -> None:
    source = {
        "LaunchTemplateId": version.template.id,
        "LaunchTemplateName": version.template.name,
        "Version": str(version.number),
    }
    overrides = (group.mixed_instances_policy or {}).get("LaunchTemplate", {}).get("Overrides")
    [instance] = group.ec2_backend.run_instances(
        version.image_id,
        1,
        version.user_data,
        version.security_groups,
        instance_type=overrides[0].get("InstanceType") if overrides else version.instance_type,
        is_instance_type_default=True,  # skips a slow check whose result moto ignores
        region_name=group.region,
        key_name=version.data.get("KeyName"),
        tags={"instance": {**tags, ASG_NAME_TAG: group.name}},
        launch_template=source,
        **network,
    ).instances
    instance.autoscaling_group, instance.launched_from = group, source
    protected = group.new_instances_protected_from_scale_in
    group.instance_states.append(InstanceState(instance, protected_from_scale_in=protected))


def launched_from(state: Any) -> Any:
    return getattr(state.instance, "launched_from", None)


define(InstanceState, "launch_template", property(launched_from))
