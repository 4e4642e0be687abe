"""The nodes' names in the private hosted zone."""

from collections.abc import Mapping
from typing import Any

_TTL = 10
_CHANGES_IN_ONE_CALL = 500


class HostedZone:
    def __init__(self, route53: Any, zone_id: str, domain: str, *, is_ours: bool = True) -> None:
        self._is_ours = is_ours
        self._route53 = route53
        self._zone_id = zone_id
        self._suffix = f".{domain}."
        self._records: dict[str, dict[str, Any]] = {}

    def read(self) -> dict[str, str]:
        """The address of each name. This also shortens the caching of names that do not exist."""
        found, start = [], {}
        while True:
            page = self._route53.list_resource_record_sets(HostedZoneId=self._zone_id, **start)
            found += page["ResourceRecordSets"]
            if not page["IsTruncated"]:
                break
            start = {
                "StartRecordName": page["NextRecordName"],
                "StartRecordType": page["NextRecordType"],
            }
        # A new zone has 15 minutes, for which a name looked up too early would stay unknown.
        slow = [each for each in found if each["Type"] == "SOA" and each["TTL"] > _TTL]
        self._send([("UPSERT", each | {"TTL": _TTL}) for each in slow if self._is_ours])
        self._records = {
            each["Name"].removesuffix(self._suffix): each
            for each in found
            if each["Type"] == "A"
            and "ResourceRecords" in each
            and each["Name"].endswith(self._suffix)
        }
        return {
            name: record["ResourceRecords"][0]["Value"] for name, record in self._records.items()
        }

    def change(self, addresses: Mapping[str, str]) -> None:
        """An empty address deletes a name. After a failure, `read` again."""
        changes = []
        for name, address in addresses.items():
            if address:
                values = [{"Value": address}]
                self._records[name] = {
                    "Name": name + self._suffix,
                    "Type": "A",
                    "TTL": _TTL,
                    "ResourceRecords": values,
                }
                changes.append(("UPSERT", self._records[name]))
            else:
                changes.append(("DELETE", self._records.pop(name)))  # It must repeat every value.
        self._send(changes)

    def _send(self, changes: list[tuple[str, dict[str, Any]]]) -> None:
        for start in range(0, len(changes), _CHANGES_IN_ONE_CALL):
            batch = [
                {"Action": verb, "ResourceRecordSet": each}
                for verb, each in changes[start : start + _CHANGES_IN_ONE_CALL]
            ]
            self._route53.change_resource_record_sets(
                HostedZoneId=self._zone_id, ChangeBatch={"Changes": batch}
            )
