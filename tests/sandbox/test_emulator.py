"""The emulator runs in a process of its own, since it patches moto."""

import socket
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime

import pytest
from botocore.exceptions import ClientError
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from clusters.sandbox.aws import client, tagged, where

SERVE = """
import pathlib, socket, sys
from clusters.sandbox import emulator
emulator.serve(socket.socket(fileno=int(sys.argv[1])), pathlib.Path(sys.argv[2]))
"""
NOBLE = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-"


@contextmanager
def running(file):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", SERVE, str(listener.fileno()), file]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], env={})
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        yield url
    finally:
        process.terminate()
        process.wait(30)


@pytest.fixture(scope="module")
def run_emulator():
    return running


@pytest.fixture(scope="module")
def url(run_emulator, tmp_path_factory):
    with run_emulator(tmp_path_factory.mktemp("emulator") / "account") as url:
        yield url


@pytest.fixture
def ec2(url):
    return client(url, "ec2")


@pytest.fixture
def subnet(ec2):
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    return ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24")["Subnet"]


def images(ec2, name):
    return ec2.describe_images(Owners=["099720109477"], Filters=where("name", name))["Images"]


def template(ec2, name):
    image = images(ec2, NOBLE + "amd64-*")[0]["ImageId"]
    data = {"ImageId": image, "InstanceType": "t3.micro"}
    return ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data)


def interfaces(ec2, subnet):
    found = ec2.describe_network_interfaces(Filters=where("subnet-id", subnet["SubnetId"]))
    return found["NetworkInterfaces"]


def test_has_ubuntu_for_both_architectures_and_any_pinned_build(ec2):
    assert {image["Architecture"] for image in images(ec2, NOBLE + "*")} == {"x86_64", "arm64"}
    assert images(ec2, NOBLE + "arm64-server-20240801")[0]["Architecture"] == "arm64"
    assert images(ec2, NOBLE + "misspelt") == []


def test_lists_every_launch_template_with_its_present_tags(ec2):
    ids = [template(ec2, f"many-{n}")["LaunchTemplate"]["LaunchTemplateId"] for n in range(17)]
    ec2.create_tags(Resources=ids[-1:], Tags=[{"Key": "team", "Value": "web"}])
    listed = {t["LaunchTemplateId"]: t for t in ec2.describe_launch_templates()["LaunchTemplates"]}
    versions = ec2.describe_launch_template_versions(Versions=["$Latest"])
    assert set(ids) <= {v["LaunchTemplateId"] for v in versions["LaunchTemplateVersions"]}
    assert listed[ids[-1]]["Tags"] == [{"Key": "team", "Value": "web"}]


def test_dhcp_options_keep_their_tags_and_outlive_their_vpc(ec2):
    options = ec2.create_dhcp_options(
        DhcpConfigurations=[{"Key": "domain-name", "Values": ["ec2.internal"]}],
        TagSpecifications=tagged("dhcp-options", {"Name": "mine"}),
    )["DhcpOptions"]["DhcpOptionsId"]
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    ec2.associate_dhcp_options(DhcpOptionsId=options, VpcId=vpc)
    ec2.delete_vpc(VpcId=vpc)
    found = ec2.describe_dhcp_options(Filters=where("tag:Name", "mine"))["DhcpOptions"]
    assert [each["DhcpOptionsId"] for each in found] == [options]
    ec2.delete_dhcp_options(DhcpOptionsId=options)


def test_a_nat_gateway_is_pending_then_available_and_frees_its_address(ec2, subnet):
    address = ec2.allocate_address()["AllocationId"]
    gateway = ec2.create_nat_gateway(
        SubnetId=subnet["SubnetId"],
        AllocationId=address,
        TagSpecifications=tagged("natgateway", {"Name": "mine"}),
    )["NatGateway"]
    assert gateway["State"] == "pending"
    ec2.get_waiter("nat_gateway_available").wait(
        Filter=where("tag:Name", "mine"), WaiterConfig={"Delay": 1}
    )
    assert ec2.describe_nat_gateways(Filter=where("tag:Name", "other"))["NatGateways"] == []
    ec2.delete_nat_gateway(NatGatewayId=gateway["NatGatewayId"])
    assert interfaces(ec2, subnet) == []
    assert not ec2.describe_addresses(AllocationIds=[address])["Addresses"][0].get("AssociationId")


def test_a_deleted_group_leaves_no_protected_instance_or_interface(url, ec2, subnet):
    template(ec2, "protected")
    scaling = client(url, "autoscaling")
    scaling.create_auto_scaling_group(
        AutoScalingGroupName="protected",
        LaunchTemplate={"LaunchTemplateName": "protected"},
        MinSize=2,
        MaxSize=2,
        VPCZoneIdentifier=subnet["SubnetId"],
        NewInstancesProtectedFromScaleIn=True,
    )
    assert len(interfaces(ec2, subnet)) == 2
    scaling.delete_auto_scaling_group(AutoScalingGroupName="protected", ForceDelete=True)
    found = ec2.describe_instances(Filters=where("tag:aws:autoscaling:groupName", "protected"))
    states = [i["State"]["Name"] for r in found["Reservations"] for i in r["Instances"]]
    assert states == ["terminated"] * 2
    assert interfaces(ec2, subnet) == []


def test_a_group_launches_from_a_later_version_with_user_data_and_iops(url, ec2, subnet):
    template(ec2, "edited")
    image = images(ec2, NOBLE + "amd64-*")[0]["ImageId"]
    data = {"ImageId": image, "InstanceType": "t3.small", "UserData": "aGVsbG8="}
    disk = {"VolumeType": "io2", "VolumeSize": 20, "Iops": 1000}
    data["BlockDeviceMappings"] = [{"DeviceName": "/dev/sda1", "Ebs": disk}]
    ec2.create_launch_template_version(LaunchTemplateName="edited", LaunchTemplateData=data)
    client(url, "autoscaling").create_auto_scaling_group(
        AutoScalingGroupName="edited",
        LaunchTemplate={"LaunchTemplateName": "edited", "Version": "$Latest"},
        MinSize=1,
        MaxSize=1,
        VPCZoneIdentifier=subnet["SubnetId"],
    )
    found = ec2.describe_instances(Filters=where("tag:aws:autoscaling:groupName", "edited"))
    tags = found["Reservations"][0]["Instances"][0]["Tags"]
    assert {"Key": "aws:ec2launchtemplate:version", "Value": "2"} in tags


def test_a_deleted_subnet_leaves_its_route_table(ec2, subnet):
    table = ec2.create_route_table(VpcId=subnet["VpcId"])["RouteTable"]["RouteTableId"]
    ec2.associate_route_table(RouteTableId=table, SubnetId=subnet["SubnetId"])
    ec2.delete_subnet(SubnetId=subnet["SubnetId"])
    assert ec2.describe_route_tables(RouteTableIds=[table])["RouteTables"][0]["Associations"] == []


def test_an_ipv6_block_reads_as_associated(ec2, subnet):
    ec2.associate_subnet_cidr_block(SubnetId=subnet["SubnetId"], Ipv6CidrBlock="2001:db8::/64")
    [found] = ec2.describe_subnets(SubnetIds=[subnet["SubnetId"]])["Subnets"]
    [block] = found["Ipv6CidrBlockAssociationSet"]
    assert block["Ipv6CidrBlockState"] == {"State": "associated"}


def test_managed_policies_can_be_attached_if_aws_has_them(url):
    iam, prefix = client(url, "iam"), "arn:aws:iam::aws:policy/"
    iam.create_role(RoleName="nodes", AssumeRolePolicyDocument="{}")
    iam.attach_role_policy(RoleName="nodes", PolicyArn=prefix + "AmazonSSMManagedInstanceCore")
    assert len(iam.list_attached_role_policies(RoleName="nodes")["AttachedPolicies"]) == 1
    with pytest.raises(ClientError, match="NoSuchEntity"):
        iam.attach_role_policy(RoleName="nodes", PolicyArn=prefix + "Misspelt")


def test_a_hosted_zones_id_has_awss_form(url):
    made = client(url, "route53").create_hosted_zone(Name="example.com", CallerReference="one")
    assert made["HostedZone"]["Id"].startswith("/hostedzone/Z")


def test_what_moto_lacks_is_a_final_error(url):
    with pytest.raises(ClientError, match="NotEmulated") as caught:
        client(url, "autoscaling").start_instance_refresh(AutoScalingGroupName="nodes")
    assert caught.value.response["ResponseMetadata"]["HTTPStatusCode"] == 400


def import_certificate(acm):
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=api.example.com")
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2099, 1, 1)
    )
    pem = serialization.Encoding.PEM
    return acm.import_certificate(
        Certificate=builder.sign(key, hashes.SHA256()).public_bytes(pem),
        PrivateKey=key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ),
    )["CertificateArn"]


def test_objects_and_certificates_survive_and_an_unreadable_file_is_kept(
    run_emulator, tmp_path, capfd
):
    file = tmp_path / "account"
    file.write_bytes(b"moto 0.1\nolder")
    with run_emulator(file) as url:
        client(url, "s3").create_bucket(Bucket="kept")
        client(url, "s3").put_object(Bucket="kept", Key="a/b", Body=b"text")
        certificate = import_certificate(client(url, "acm"))
    assert "another version of moto" in capfd.readouterr().err
    assert [each.read_bytes() for each in tmp_path.glob("*.unread")] == [b"moto 0.1\nolder"]
    with run_emulator(file) as url:
        assert client(url, "s3").get_object(Bucket="kept", Key="a/b")["Body"].read() == b"text"
        found = client(url, "acm").describe_certificate(CertificateArn=certificate)
        assert found["Certificate"]["DomainName"] == "api.example.com"
