"""Holds a new data template against the deployed one, so that no cause of a loss goes unseen:
neither a change of the file, nor one of slurmtide's own."""

from collections.abc import Iterator
from typing import Any

from .changes import Change, Effect, dropped, new_cluster

# For each type that holds data, the properties whose change makes CloudFormation start it afresh.
REPLACED_BY = {
    "AWS::DynamoDB::Table": ("ImportSourceSpecification", "KeySchema", "TableName"),
    "AWS::EFS::FileSystem": ("AvailabilityZoneName", "Encrypted", "KmsKeyId", "PerformanceMode"),
    "AWS::S3::Bucket": ("BucketName", "BucketNamePrefix", "BucketNamespace"),
    "AWS::SecretsManager::Secret": ("GenerateSecretString", "Name"),
}


def losses(deployed: dict[str, Any], planned: dict[str, Any]) -> Iterator[Change]:
    for logical_id, old in deployed["Resources"].items():
        new = planned["Resources"].get(logical_id)
        before, after = old.get("Properties", {}), (new or {}).get("Properties", {})
        if old["Type"] == "AWS::EC2::VPC" and before["CidrBlock"] != after.get("CidrBlock"):
            yield new_cluster("network.cidr", before["CidrBlock"], after.get("CidrBlock", "none"))
        if old["Type"] not in REPLACED_BY:
            continue
        tags = {each["Key"]: each["Value"] for each in before.get("FileSystemTags", [])}
        what = f'The file system "{tags["Name"]}"' if "Name" in tags else logical_id
        changed = [key for key in REPLACED_BY[old["Type"]] if before.get(key) != after.get(key)]
        if not new:
            yield dropped(what) if tags else Change(Effect.LOSES_DATA, f"{what} is deleted.")
        elif changed:
            why = " and ".join(changed)
            yield Change(Effect.LOSES_DATA, f"{what} gives way to an empty one, for its {why}.")
