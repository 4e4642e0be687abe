"""The permissions that DynamoDB's calls need: on each table, with the partition keys touched."""

import re
from collections.abc import Iterator
from typing import Any

from moto.dynamodb.models import dynamodb_backends

from ..constants import ACCOUNT_ID
from ..wire import Call
from .policies import Need

_Item = dict[str, Any]


def dynamodb_needs(call: Call, request: dict[str, Any]) -> Iterator[Need]:
    if call.action == "BatchGetItem":
        for table, wanted in request["RequestItems"].items():
            yield _need(call, call.action, table, wanted["Keys"])
    elif call.action == "BatchWriteItem":
        for table, writes in request["RequestItems"].items():
            items = [_item(each) for write in writes for each in write.values()]
            yield _need(call, call.action, table, items)
    elif "TransactItems" in request:
        for step in request["TransactItems"]:
            for verb, each in step.items():
                yield _need(call, f"{verb}Item", each["TableName"], [_item(each)])
    elif "TableName" in request:
        item = _queried(request) if call.action == "Query" else _item(request)
        yield _need(call, call.action, request["TableName"], [item], request.get("IndexName"))


def _item(request: dict[str, Any]) -> _Item:
    return request.get("Key") or request.get("Item") or {}


def _queried(request: dict[str, Any]) -> _Item:
    """The attributes that a query fixes, among which must be the partition key."""
    names = request.get("ExpressionAttributeNames", {})
    values = request.get("ExpressionAttributeValues", {})
    fixed = {
        name: each["AttributeValueList"][0]
        for name, each in request.get("KeyConditions", {}).items()
        if each.get("AttributeValueList")
    }
    for sides in re.findall(
        r"([#:\w]+)\s*=\s*([#:\w]+)", request.get("KeyConditionExpression", "")
    ):
        name, value = sorted(sides, key=lambda side: side.startswith(":"))
        fixed[names.get(name, name)] = values.get(value, {})
    return fixed


def _need(
    call: Call, action: str, table: str, items: list[_Item], index: str | None = None
) -> Need:
    name = table.rpartition("/")[2]
    key = _partition_key(call.region, name, index)
    leading = [value for item in items for value in item.get(key, {}).values()]
    arn = call.arn(f"table/{name}/index/{index}" if index else f"table/{name}")
    return Need(f"dynamodb:{action}", arn, {"dynamodb:LeadingKeys": leading})


def _partition_key(region: str, name: str, index: str | None) -> str:
    if not (table := dynamodb_backends[ACCOUNT_ID][region].tables.get(name)):
        return ""
    schema = next(
        (each.schema for each in table.global_indexes if each.name == index), table.schema
    )
    return next(each["AttributeName"] for each in schema if each["KeyType"] == "HASH")
