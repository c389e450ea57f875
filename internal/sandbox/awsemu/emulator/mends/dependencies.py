"""EC2 and IAM refuse to delete what is in use."""

from typing import Any

from moto.ec2.exceptions import DependencyViolationError, EC2ClientError
from moto.ec2.responses import EC2Response
from moto.elbv2.models import elbv2_backends
from moto.iam.exceptions import DeleteConflictException, NotFoundException
from moto.iam.responses import IamResponse

from emulator.patch import before


def load_balancers(call: Any) -> Any:
    return elbv2_backends[call.current_account][call.region].load_balancers.values()


def refuse_if_used(resource: str, users: list[str]) -> None:
    if users:
        raise DependencyViolationError(f"resource {resource} has a dependent object: {users[0]}")


@before(EC2Response, "delete_security_group")
def security_group(call: Any) -> None:
    ec2, target = call.ec2_backend, call._get_param("GroupId")
    users = [nic.id for nic in ec2.enis.values() if any(g.id == target for g in nic.group_set)]
    users += [lb.arn for lb in load_balancers(call) if target in (lb.security_groups or [])]
    users += [
        group.id
        for group in ec2.describe_security_groups()
        for rule in [*group.ingress_rules, *group.egress_rules]
        if target and group.id != target and rule.source_group.get("GroupId") == target
    ]
    refuse_if_used(target, users)


@before(EC2Response, "delete_subnet")
def subnet(call: Any) -> None:
    target = call._get_param("SubnetId")
    users = [nic.id for nic in call.ec2_backend.enis.values() if nic.subnet.id == target]
    users += [lb.arn for lb in load_balancers(call) if any(s.id == target for s in lb.subnets)]
    refuse_if_used(target, users)


@before(EC2Response, "delete_vpc")
def vpc(call: Any) -> None:
    ec2, target = call.ec2_backend, call._get_param("VpcId")
    users = [g.id for g in ec2.groups.get(target, {}).values() if g.name != "default"]
    users += [g.id for g in ec2.internet_gateways.values() if g.vpc and g.vpc.id == target]
    users += [e.id for e in ec2.vpc_end_points.values() if e.vpc_id == target and is_live(e)]
    refuse_if_used(target, users)


def is_live(resource: Any) -> bool:
    return resource.state not in {"deleted", "failed"}


@before(EC2Response, "detach_internet_gateway")
def internet_gateway(call: Any) -> None:
    """A gateway stays while its VPC has a public address."""
    ec2, target = call.ec2_backend, call._get_param("VpcId")
    if not ec2.get_internet_gateway(call._get_param("InternetGatewayId")).vpc:
        return
    users = [a.public_ip for a in ec2.addresses if a.eni and a.eni.subnet.vpc_id == target]
    users += [
        balancer.arn
        for balancer in load_balancers(call)
        if balancer.vpc_id == target and balancer.scheme == "internet-facing"
    ]
    if users:
        raise DependencyViolationError(f"Network {target} has some mapped public address(es).")


@before(EC2Response, "delete_dhcp_options")
def dhcp_options(call: Any) -> None:
    ec2, target = call.ec2_backend, call._get_param("DhcpOptionsId")
    if options := ec2.dhcp_options_sets.get(target):
        refuse_if_used(target, [v.id for v in ec2.vpcs.values() if v.dhcp_options is options])
        options.vpc = None  # moto remembers a VPC that has moved on to other options


@before(EC2Response, "delete_network_interface")
def network_interface(call: Any) -> None:
    nic = call.ec2_backend.get_network_interface(call._get_param("NetworkInterfaceId"))
    if nic.status == "in-use":
        raise EC2ClientError("InvalidNetworkInterface.InUse", f"Interface {nic.id} is in use.")


@before(EC2Response, "release_address")
def address(call: Any) -> None:
    target = call._get_param("AllocationId")
    if target and call.ec2_backend.address_by_allocation([target])[0].association_id:
        raise EC2ClientError("InvalidIPAddress.InUse", f"Address {target} is in use.")


@before(EC2Response, "disassociate_address")
def address_of_a_nat_gateway(call: Any) -> None:
    if association := call._get_param("AssociationId"):
        holder = call.ec2_backend.address_by_association([association])[0].eni
        if holder and holder.interface_type == "nat_gateway":
            raise EC2ClientError("AuthFailure", "You do not have permission to access it.")


@before(IamResponse, "delete_policy")
def managed_policy(call: Any) -> None:
    policy = call.backend.get_policy(call._get_param("PolicyArn"))
    if any(policy.arn in role.managed_policies for role in call.backend.roles.values()):
        raise DeleteConflictException("Cannot delete a policy attached to entities.")
    if len(policy.versions) > 1:
        raise DeleteConflictException("This policy has more than one version.")


@before(IamResponse, "remove_role_from_instance_profile")
def role_that_has_left_its_profile(call: Any) -> None:
    """Moto crashes when this call is repeated."""
    profile = call.backend.get_instance_profile(call._get_param("InstanceProfileName"))
    if all(role.name != call._get_param("RoleName") for role in profile.roles):
        raise NotFoundException(f"The role is not in the instance profile {profile.name}.")
