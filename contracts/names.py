"""Names that the stacks, the runtime and the commands must agree on."""

CLUSTER_TAG = "slurmtide:cluster"
ROLE_TAG = "slurmtide:role"
QUEUE_TAG = "slurmtide:queue"
POOL_TAG = "slurmtide:pool"
LAUNCH_TAG = "slurmtide:launch"
TEMPLATE_TAG = "slurmtide:template"
BAKE_TAG = "slurmtide:bake"
IMAGE_TAG = "slurmtide:image"
RECIPE_TAG = "slurmtide:recipe"

# FSx changes only the route tables that have this.
FSX_ROUTES_TAG = ("AmazonFSx", "ManagedByAmazonFSx")

ADMIN_USER = "admin"
ACCOUNTING_HOST = "accounting-1"
PRICE_LIST_REGIONS = ("us-east-1", "eu-central-1", "ap-south-1")
DATABASE_USER = "slurm"
DUMPS = "accounting/"  # In the bucket.
MOVING_RECORDS = f"{DUMPS}records.sql.gz"  # While they move to a server.
RECORDS_FOLDER = "accounting"  # In Slurm's state: what rebuilds the embedded database.
RECOVERY_FOLDER = "aws-backup-restore_"  # AWS Backup adds the time, at the top of an EFS.
SLURM_BUILDS = "slurm/"  # In the bucket: what controllers have compiled, for the other hosts.
AUTOMATIC_VAULT = "aws/efs/automatic-backup-vault"
CLOUD_NODE = r"[a-z0-9-]+-(st|dy)-[a-z0-9-]+-[0-9]+"
ANY_USER = r"(?a)\w[\w.-]{0,63}"
BOOT_FAILED = "slurmtide: boot failed"  # On the console. User data prints it too.

SSH_PORT = 22
HTTPS_PORT = 443
NFS_PORT = 2049
MYSQL_PORT = 3306
PEER_PORT = 6815
QUERY_PORT = 6816
SLURMCTLD_PORT = 6817
SLURMD_PORT = 6818
SLURMDBD_PORT = 6819
REST_PORT = 6820
SRUN_PORTS = (60001, 63000)
USERS_PORTS = ((1024, PEER_PORT - 1), (REST_PORT + 1, 65535))  # All but a controller's own.

APP_OUTPUT = "DeployedByApp"  # Of each stack that a user's own CDK app has deployed.


def data_stack_name(cluster: str) -> str:
    return f"{cluster}-data"


def region_stack_name(cluster: str, region: str) -> str:
    return f"{cluster}-{region}"


def event_bus_name(cluster: str) -> str:
    """Of the bus to which secondary regions forward EC2's events."""
    return f"slurmtide-{cluster}"


def vault_name(cluster: str) -> str:
    """Of the vault in AWS Backup with the backups that an admin has taken."""
    return f"slurmtide-{cluster}"


def controller_name(slot: int) -> str:
    return f"controller-{slot}"


def split_s3_address(address: str) -> tuple[str, str]:
    """The bucket, and the key or prefix, which may be empty."""
    bucket, _, key = address.removeprefix("s3://").partition("/")
    return bucket, key


def domain_claim(domain: str) -> str:
    """A record in a shared zone. Only one stack can make it, so no two clusters share names."""
    return f"_slurmtide.{domain}"


def parameter_name(cluster: str, *path: str) -> str:
    """Of the SSM parameters in which the data stack publishes what it has made."""
    return "/".join(["/slurmtide", cluster, *path])


def image_parameter(cluster: str, image: str) -> str:
    """Of the SSM parameter that holds a baked AMI's id."""
    return parameter_name(cluster, "images", image)


def token_secret_name(cluster: str, user: str) -> str:
    return f"slurmtide/{cluster}/rest-token/{user}"


def group_description(holds: str) -> str:
    return f"{holds} of a slurmtide cluster"


def partition_of(region: str) -> str:
    return "aws-cn" if region.startswith("cn-") else "aws-us-gov" if "-gov-" in region else "aws"


def domain_of(region: str) -> str:
    """Of AWS's services."""
    return "amazonaws.com.cn" if region.startswith("cn-") else "amazonaws.com"


def cdk_role_name(kind: str, account: str, region: str) -> str:
    """Of a role that `cdk bootstrap` makes."""
    return f"cdk-hnb659fds-{kind}-role-{account}-{region}"


def slurm_backup_name(upgraded_to: str) -> str:
    return f"before-{upgraded_to}"
