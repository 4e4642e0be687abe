"""The keys of a file system. Their defaults depend on its type, and so come with `storage.py`."""

from . import aws_values, values
from .declaring import Shorthand, optional, required

S3_LINK = Shorthand(
    {
        required("path", "A bucket, or a folder in one"): aws_values.bucket_path,
        optional("at", "Where it shows in the file system", "/"): values.inner_path,
        optional("import", "Whether changes in S3 show in the files", True): values.boolean,
        optional("export", "Whether changes to the files go to S3", False): values.boolean,
    }
)

FILE_SYSTEM = {
    required("type", "The kind of file system"): (
        values.one_of("storage type", ["efs", "openzfs", "ontap", "lustre", "nfs"])
    ),
    required("mount", "Where hosts mount it"): values.mount_point,
    optional("queues", "The queues whose nodes mount it"): [values.queue_name],
    optional("options", "Further mount options"): values.mount_options,
    optional("ports", "The ports that are opened to the hosts"): [values.ports],
    optional("id", "An existing file system or volume"): (
        aws_values.resource_id("file system or volume", "fs|fsvol")
    ),
    optional("source", "The NFS export"): values.nfs_source,
    optional("security_group", "The group of an existing one"): aws_values.security_group,
    optional("on_delete", "What becomes of it when it leaves the stack"): (
        values.one_of("choice", ["retain", "delete"])
    ),
    optional("from_backup", "The backup that it starts from"): (
        aws_values.resource_id("backup", "backup")
    ),
    optional("backups", "Whether AWS backs it up each day"): values.boolean,
    optional("backup_retention", "How long a backup is kept"): values.duration("1d", "90d"),
    optional("size_gib", "Its size"): values.whole(1, 10**7),
    optional("throughput_mibps", "Its throughput"): values.whole(1, 10_240),
    optional("throughput_per_tib", "Its throughput for each TiB"): values.whole(1, 1000),
    optional("iops", "Provisioned IOPS"): values.whole(1, 400_000),
    optional("deployment", "Lustre's deployment type"): (
        values.one_of("deployment type", ["persistent-2", "persistent-1", "scratch-2"])
    ),
    optional("multi_az", "Whether it has a standby in a second zone"): values.boolean,
    optional("zone", "Its zone"): values.zone,
    optional("route_tables", "The hosts' route tables"): [
        aws_values.resource_id("route table", "rtb")
    ],
    optional("compression", "Whether it compresses"): values.boolean,
    optional("tiering", "What goes to ONTAP's cheaper tier"): (
        values.one_of("tiering policy", ["none", "auto", "snapshot-only", "all"])
    ),
    optional("lifecycle", "When unused files go to a cheaper tier"): values.duration("1d", "365d"),
    optional("s3", "Links to S3"): [S3_LINK],
}
