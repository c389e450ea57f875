"""What NAT gateways, interfaces and VPCs take, and what they leave behind."""

import ipaddress
import random
from typing import Any

from moto.ec2.exceptions import EC2ClientError, ResourceAlreadyAssociatedError
from moto.ec2.models import EC2Backend
from moto.ec2.models.elastic_network_interfaces import NetworkInterface
from moto.ec2.models.instances import Instance
from moto.ec2.models.security_groups import SecurityGroupRule
from moto.ec2.models.subnets import Subnet
from moto.ec2.responses import EC2Response

from emulator.patch import Method, around, before, define


def nat_gateway(ec2: Any, gateway_id: str) -> Any:
    if gateway_id not in ec2.nat_gateways:
        raise EC2ClientError("NatGatewayNotFound", f"NAT gateway {gateway_id} was not found")
    return ec2.nat_gateways[gateway_id]


@before(EC2Response, "create_nat_gateway")
def check_address_before_making_an_interface(call: Any) -> None:
    if allocation := call._get_param("AllocationId"):
        address = call.ec2_backend.address_by_allocation([allocation])[0]
        if address.association_id:
            raise ResourceAlreadyAssociatedError(address.public_ip)


@around(EC2Backend, "create_nat_gateway")
def occupy_interface(original: Method, *args: Any, **kwargs: Any) -> Any:
    gateway = original(*args, **kwargs)
    gateway._eni.status, gateway._eni.interface_type = "in-use", "nat_gateway"
    gateway._eni._group_set = []
    return gateway


@before(EC2Response, "describe_nat_gateways")
def refuse_unknown_gateways(call: Any) -> None:
    for gateway_id in call._get_param("NatGatewayIds", []):
        nat_gateway(call.ec2_backend, gateway_id)


@before(EC2Response, "delete_nat_gateway")
def delete_interface_with_gateway(call: Any) -> None:
    gateway = nat_gateway(call.ec2_backend, call._get_param("NatGatewayId"))
    if gateway.state != "deleted":
        call.ec2_backend.delete_network_interface(gateway._eni.id)


@around(NetworkInterface, "__init__")
def take_a_free_address(
    original: Method, nic: Any, ec2: Any, subnet: Any, address: Any, *args: Any, **kwargs: Any
) -> None:
    """Moto picks any address at all, while it counts instances' up from the subnet's first."""
    if not address and not any(args[:1]) and not kwargs.get("private_ip_addresses"):
        home = ec2.get_subnet(subnet) if isinstance(subnet, str) else subnet
        block = ipaddress.ip_network(home.cidr_block)
        taken = {other.private_ip_address for other in ec2.enis.values() if other.subnet is home}
        upper = range(block.num_addresses // 2, block.num_addresses - 1)
        picks = (str(block[i]) for i in random.sample(upper, min(len(upper), len(taken) + 1)))
        address = next((pick for pick in picks if pick not in taken), None)
    original(nic, ec2, subnet, address, *args, **kwargs)


@around(EC2Backend, "delete_network_interface")
def free_addresses(original: Method, ec2: Any, eni_id: str) -> None:
    original(ec2, eni_id)
    for address in ec2.addresses:
        if address.eni and address.eni.id == eni_id:
            ec2.disassociate_address(address=address.public_ip)


@around(Instance, "terminate")
def free_interfaces(original: Method, instance: Any) -> Any:
    if instance._state.name == "terminated":
        return instance._state
    previous = original(instance)
    for nic in instance.nics.values():
        nic.instance = nic.attachment_id = nic.attach_time = None
        nic.status = "available"
        nic.subnet.del_subnet_ip(nic.private_ip_address)
    instance._subnet_id = None  # the subnet may go while the instance is still listed
    return previous


@around(EC2Backend, "delete_vpc")
def keep_dhcp_options(original: Method, ec2: Any, vpc_id: str) -> Any:
    vpc = ec2.get_vpc(vpc_id)
    options, vpc.dhcp_options = vpc.dhcp_options, None
    try:
        return original(ec2, vpc_id)
    finally:
        vpc.dhcp_options = options


def rule_description(rule: Any) -> Any:
    return (rule.ip_range or rule.source_group).get("Description")


define(SecurityGroupRule, "description", property(rule_description))


@before(EC2Response, "modify_subnet_attribute")
def keep_hostname_options(call: Any) -> None:
    subnet = call.ec2_backend.get_subnet(call._get_param("SubnetId"))
    options = dict(subnet.private_dns_name_options_on_launch)
    for name, parameter in [
        ("HostnameType", "PrivateDnsHostnameTypeOnLaunch"),
        ("EnableResourceNameDnsARecord", "EnableResourceNameDnsARecordOnLaunch.Value"),
    ]:
        if (value := call._get_param(parameter)) is not None:
            options[name] = value
    subnet.private_dns_name_options_on_launch = options


define(
    Subnet,
    "private_dns_name_options_on_launch",
    {"HostnameType": "ip-name", "EnableResourceNameDnsARecord": False},
)
