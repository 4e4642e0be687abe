"""Networks with no route to the internet. Their hosts' own botocore, AWS CLI and apt choose the
host names, and the cloud resolves only those that the VPC has an endpoint for."""

import pytest

from support.commands import succeeded, wait_for
from support.local_cluster import LocalCluster
from support.slurm_release import launch_line

from .conftest import Workplace

pytestmark = [pytest.mark.cloud, pytest.mark.slow]

WITH_ENDPOINTS = """\
network: {egress: endpoints}
users: {alice: {uid: 2001}}
images: {plain: {}}
controllers: {image: plain}
login: {image: plain}
accounting: {database: aurora, host: {image: plain}}
budget: {hourly_usd: 5}
queues:
  q:
    image: plain
    aws_access: {s3: s3://lab-inputs}
    scripts: {on_start: who.sh}
    pools: {p: {instance_types: c7i.large, max: 1}}
"""
JOB = """python3 -c '
import boto3
print(boto3.client("s3").get_object(Bucket="lab-inputs", Key="a")["Body"].read().decode())
print(boto3.client("sts").get_caller_identity()["Account"])'"""
CLOSED_VPC = """
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.41.0.0/16, EnableDnsSupport: true, EnableDnsHostnames: true}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: {Ref: Vpc}, CidrBlock: 10.41.1.0/24, AvailabilityZone: us-east-1a}
  Table:
    Type: AWS::EC2::VPCEndpoint
    Properties:
      {VpcId: {Ref: Vpc}, ServiceName: com.amazonaws.us-east-1.dynamodb, VpcEndpointType: Gateway}
"""
BEHIND_A_PROXY = """\
network:
  vpc_id: {Vpc}
  subnets: {Subnet}
  proxy: http://198.51.100.5:3128
  no_proxy: dynamodb.us-east-1.amazonaws.com
access: {{connect_endpoint: create}}
users: {{alice: {{uid: 2001}}}}
images: {{node: {{}}}}
queues:
  q:
    image: node
    aws_access: {{s3: s3://lab-inputs}}
    scripts: {{on_start: who.sh}}
    pools: {{p: {{instance_types: c7i.large, max: 1}}}}
"""
PROXY = """apt-get -qq update && apt-get -qq install tinyproxy-bin
printf 'Port 3128\\nMaxClients 200\\nLogLevel Connect\\nLogFile "/var/log/proxy"\\n' >/etc/proxy
systemd-run --unit=proxy tinyproxy -d -c /etc/proxy"""


def prepare(cloud, folder):
    work = Workplace(cloud, folder / "cluster.yaml")
    work.aws("s3", "create_bucket", Bucket="lab-inputs")
    work.aws("s3", "put_object", Bucket="lab-inputs", Key="a", Body="ACGT")
    (folder / "who.sh").write_text(
        "python3 -c 'import boto3; boto3.client(\"sts\").get_caller_identity()'"
    )
    return work


def deploy(work):
    done = work.deploy()
    print(*work.cloud_log("unreachable"), *work.cloud_log("denied"), sep="\n")
    succeeded(done)


def test_with_endpoints_no_host_asks_for_a_name_that_the_stack_does_not_serve(tmp_path):
    with LocalCluster.up(None) as empty:
        work = prepare(empty.cloud, tmp_path)
        work.write(WITH_ENDPOINTS)

        deploy(work)

        assert work.output(work.submit(JOB)) == "ACGT\n123456789012\n"
        services = {"cloudwatch", "dynamodb", "ec2", "logs", "pricing", "route53", "s3"}
        services |= {"secretsmanager", "sqs", "sts"}

        def called():
            calls = work.cloud.calls()
            return {e["service"] for e in calls if e["role"].startswith(("lab-Con", "lab-Compute"))}

        wait_for(lambda: called() >= services, "the hosts to have called every service")
        wait_for(lambda: launch_line(1) in work.command("logs", "--job=1").stdout, "slurmd's log")
        assert work.cloud_log("unreachable") == []
        assert work.attempt("getent", "hosts", "sts.amazonaws.com").returncode
        assert "ENDPOINT_URL" not in work.run("systemctl", "show-environment")


def test_a_proxy_holds_from_the_first_package_to_a_job_and_for_a_bake(tmp_path):
    with LocalCluster.up(None, stock=True) as empty:
        work = prepare(empty.cloud, tmp_path)
        work.write(BEHIND_A_PROXY.format(**work.make_stack("network", CLOSED_VPC)))
        work.cloud.add_host("proxy", "198.51.100.5")
        work.run("sh", "-c", PROXY, host="proxy")

        deploy(work)

        assert work.output(work.submit(JOB)) == "ACGT\n123456789012\n"
        assert succeeded(work.command("ssh", "--", "printenv", "https_proxy")).endswith(":3128\n")
        wait_for(lambda: launch_line(1) in work.command("logs", "--job=1").stdout, "slurmd's log")
        log = work.run("cat", "/var/log/proxy", host="proxy")
        # Once for the bake, and once for the controller.
        assert log.count("GET http://deb.debian.org/localcloud/./munge_") == 2
        assert "CONNECT ec2.us-east-1.amazonaws.com" in log
        assert "dynamodb" not in log
        assert work.cloud_log("unreachable") == []
        (node,) = work.live("q")
        assert work.run("grep", "-c", "^https_proxy", "/etc/environment", host=node["id"]) == "1\n"
