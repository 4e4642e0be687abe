"""Takes the embedded database's records into a server that the cluster is moving to."""

import logging

from ...contracts import items
from ...contracts.names import MOVING_RECORDS
from ..host.instance import Host
from ..settings import Settings
from .controller_answers import wait_for_answer
from .database_server import Server

log = logging.getLogger(__name__)


def take_records(host: Host, settings: Settings, server: Server) -> None:
    database, applied = settings.resources.database, host.table.get(*items.APPLIED)
    assert database
    if applied and host.fetch_settings(applied["key"]).resources.database == database:
        return
    if _ask_the_controller(host) and not server.import_unless_used(
        host, MOVING_RECORDS, settings.config.name
    ):
        log.warning("%s has records of its own, so the embedded ones stay out", database.name)


def _ask_the_controller(host: Host) -> bool:
    """Returns whether it had any records to put in the bucket."""
    revision = host.table.get(*items.DESIRED)["revision"]
    host.table.put(*items.RECORDS_WANTED, {"revision": revision})
    sent: items.RecordsSent = wait_for_answer(
        host, items.RECORDS_SENT, revision, "sent its records"
    )
    return sent["has_records"]
