"""A controller's work between deploys: accounts, mail, prices, tokens, the certificate, reports."""

import json
import sys
from collections.abc import Callable
from functools import partial

from ....contracts.items import daemons_key
from ....contracts.names import controller_name
from ... import files, paths
from ...aws.clients import AWS_ERRORS, client
from ...commands import CommandError, run
from ...cost.store import Store
from ...host.instance import Host
from ...retry import repeat_in_thread
from ...settings import Settings, settings_in_force
from ..apply.price_table import PriceTable
from ..policy.members import new_users
from ..policy.sync import keep_policy, save_accounts, watch_budgets
from .mail import send_mail
from .rest_api import renew_certificate, renew_tokens

_SECONDS_BETWEEN_ROUNDS = 60
_POLL_SECONDS = _BUDGET_SECONDS = 10
_MAIL_SECONDS, _NEW_USER_SECONDS, _PRICE_SECONDS = 2, 0.5, 5


def _accounts(_: Host, __: Settings) -> None:
    keep_policy()


def _tokens(host: Host, settings: Settings) -> None:
    if settings.resources.rest and paths.ACTIVE.exists():
        renew_tokens(host, settings)


def _certificate(host: Host, settings: Settings) -> None:
    if settings.resources.rest and renew_certificate(host, settings):
        run(["systemctl", "try-restart", "slurmtide-rest-proxy"])


_Task = Callable[[Host, Settings], None]
_TASKS: dict[str, _Task] = {
    "keeping the accounts": _accounts,
    "renewing the service tokens": _tokens,
    "renewing the certificate": _certificate,
}


def catch_up(host: Host, settings: Settings) -> None:
    """So that a deploy ends with all this done. What fails is no fault of the settings."""
    for what, task in _TASKS.items():
        try:
            task(host, settings)
        except (*AWS_ERRORS, CommandError) as error:
            print(f"{what} will be tried again, after: {error}", file=sys.stderr)
    if settings.resources.slurmdbd:
        save_accounts()


def _gather_daemons(host: Host) -> None:
    """Only root can read the table, and `status` is for anyone."""
    if not (paths.ACTIVE.exists() and paths.SETTINGS.exists()):
        return
    others = set(settings_in_force().config.static_host_names()) - {controller_name(host.slot)}
    down = {name: (host.table.get(*daemons_key(name)) or {}).get("down", []) for name in others}
    files.write(paths.DAEMONS_DOWN, json.dumps(down))


def start_periodic_tasks(host: Host) -> None:
    def work(task: _Task) -> None:
        if paths.SETTINGS.exists():
            task(host, settings_in_force())

    def mail(_: Host, settings: Settings) -> None:
        if settings.config.mail and paths.ACTIVE.exists():
            send_mail(ses, settings.config.mail, paths.MAIL_SPOOL)

    def admit(_: Host, settings: Settings) -> None:
        if waiting := new_users() - admitted:
            admitted.update(waiting)
            _accounts(host, settings)

    def list_prices(_: Host, settings: Settings) -> None:
        prices.refresh(settings)

    def budgets(_: Host, settings: Settings) -> None:
        watch_budgets(settings.config)

    admitted: set[str] = set()
    prices = PriceTable(Store())
    ses = client("sesv2", host.region)
    assert host.secrets  # Made on this thread.
    repeat_in_thread("sending mail", partial(work, mail), _MAIL_SECONDS)
    repeat_in_thread("admitting new users", partial(work, admit), _NEW_USER_SECONDS)
    repeat_in_thread("listing the pools' prices", partial(work, list_prices), _PRICE_SECONDS)
    repeat_in_thread("watching the accounts' budgets", partial(work, budgets), _BUDGET_SECONDS)
    for what, task in _TASKS.items():
        repeat_in_thread(what, partial(work, task), _SECONDS_BETWEEN_ROUNDS)
    repeat_in_thread("reading hosts' reports", lambda: _gather_daemons(host), _POLL_SECONDS)
