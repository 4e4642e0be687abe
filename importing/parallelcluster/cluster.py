"""A file of ParallelCluster 3: the cluster as a whole, and its head node."""

from pathlib import Path

from ...config.catalog.slurm_releases import DEFAULT
from ..identity import Choices, convert_name, convert_region
from ..images import known_types
from ..network import Site, Subnets, convert_network
from ..source import Key
from ..target import Target
from .hosts import Systems, convert_groups, convert_host
from .queues import convert_queues
from .storage import convert_storage

_MAX_LOGIN_NODES = 10
_USER = "user"
_OF_NODES = {"nodename", "nodeset", "partitionname", "downnodes"}


def convert_file(file: Key, output: Target, choices: Choices, path: Path) -> None:
    convert_name(output, [], choices.name, path.stem)
    region = convert_region(output, file["Region"], choices.region)
    head, settings = file["HeadNode"], file["Scheduling"]["SlurmSettings"]
    # The queues' subnets come first: the head node's is often public, and a controller's is not.
    queues = file["Scheduling"]["SlurmQueues"].items()
    lists = [queue["Networking"]["SubnetIds"].items() for queue in queues]
    lists.append(head["Networking"]["SubnetId"].items())
    subnets = convert_network(Site(output["network"], region, choices.lookup), None, lists)
    _proxy([head, *queues], output["network"]["proxy"])
    for tag in file["Tags"].items():
        if tag["Key"].text and tag["Value"].text:
            output["tags"][tag["Key"].text].set(tag["Value"].text, tag["Key"], tag["Value"])
    for storage in file["SharedStorage"].items():
        convert_storage(storage, output, subnets.first_zone)
    systems = Systems.of(file["Image"], output)
    _head_node(head, output, subnets, systems)
    _login_pools(file["LoginNodes"]["Pools"].items(), output["login"])
    convert_queues(file, output, subnets, systems)
    _slurm_settings(settings["CustomSlurmSettings"], output["slurm"]["settings"])
    _accounting(settings, head, output["accounting"], subnets)
    _directory(file["DirectoryService"], output["directory"])
    if not output["directory"]:
        output["users"][_USER]["uid"].set(1000)
        output["users"].note(
            "there is no default account such as ec2-user to work in, so this one is made up, "
            "with that account's uid. Name your own people, each with ssh_keys. The key pair "
            "signs in as admin."
        )
    if not settings["EnableMemoryBasedScheduling"].flag:
        output["queues"].note(
            "here a job is held to its memory, and one that asks for none gets its CPUs' share of "
            "the node's. Add --mem to jobs that need more."
        )
    output["access"]["cluster_key_secret"].copy(settings["MungeKeySecretArn"])
    output["access"]["permissions_boundary"].copy(file["Iam"]["PermissionsBoundary"])
    if days := (key := file["Monitoring"]["Logs"]["CloudWatch"]["RetentionInDays"]).number:
        output["monitoring"]["log_retention"].set(f"{days}d", key)


def _proxy(hosts: list[Key], proxy: Target) -> None:
    named = [key for host in hosts if (key := host["Networking"]["Proxy"]["HttpProxyAddress"]).text]
    if named:
        proxy.set(named[0].text, *(key for key in named if key.text == named[0].text))
        proxy.note("every host goes out through this. Add what they must not to network.no_proxy.")


def _head_node(head: Key, output: Target, subnets: Subnets, systems: Systems) -> None:
    controllers, login, access = output["controllers"], output["login"], output["access"]
    for hosts in (controllers, login):
        hosts["instance_type"].copy(head["InstanceType"])
        hosts["disk_gib"].copy(head["LocalStorage"]["RootVolume"]["Size"])
    convert_groups(head, controllers)
    if subnets.first_zone:
        controllers["zones"].add(subnets.first_zone)
    types = known_types([head["InstanceType"].text])
    systems.assign(login, types, head)
    convert_host(head, login)
    subnets.place(login, head["Networking"]["SubnetId"].items())
    if (address := head["Networking"]["ElasticIp"]).word.startswith(("eipalloc-", *"123456789")):
        message = "the login node gets a new address. Tell its users."
        login["public_ip"].guess(True, message, address)
    else:
        login["public_ip"].copy_flag(address)
    if login["public_ip"].value is None and subnets.may_be_public(head["Networking"]["SubnetId"]):
        login["public_ip"].guess(
            True,
            "the head node's subnet is taken to be public, where a host with no public address "
            "has no way out. If it is private, remove this.",
        )
    login.note(
        "the head node is now a controller, on Debian, and this login node, which has its system, "
        "scripts and rights. A script that sets up Slurm itself belongs under controllers."
    )
    access["ssh_key"].copy(head["Ssh"]["KeyName"])
    access["ssh_from"].copy_each([head["Ssh"]["AllowedIps"]])
    if access["ssh_from"]:
        access["ssh_from"].note(
            "these addresses reached the head node alone. Here they may reach SSH on every host "
            "that they have a route to. Narrow them if that is too much."
        )
    elif subnets.main:
        login.note(
            "SSH is no longer open to every address. Set access.ssh_from, or for `slurmtide ssh` "
            "access.connect_endpoint."
        )


def _login_pools(pools: list[Key], login: Target) -> None:
    counts = [pool["Count"] for pool in pools if (pool["Count"].number or 0) > 0]
    total = 1 + sum(key.number or 0 for key in counts)
    if total > _MAX_LOGIN_NODES:
        message = f"a cluster has at most {_MAX_LOGIN_NODES} login nodes. Choose a larger type."
        login["count"].guess(_MAX_LOGIN_NODES, message, *counts)
    else:
        login["count"].set(total, *counts)


def _slurm_settings(listed: Key, settings: Target) -> None:
    for line in listed.items():
        if any(key.name.lower() in _OF_NODES for key in line.entries()):
            why = "nodes and partitions come from queues. For machines of your own, use on_premises"
            settings.skip(f"{why}, and for a further partition, nodes_from.", line)
        else:
            for key in line.entries():
                settings[key.name].copy(key)


def _accounting(settings: Key, head: Key, accounting: Target, subnets: Subnets) -> None:
    old, new = settings["Database"], accounting["database"]
    if old["Uri"].text:
        host, _, port = old["Uri"].text.partition(":")
        new["type"].set("mysql")
        new["host"].set(host, old["Uri"])
        if port:
            new["port"].set(port, old["Uri"])
        new["user"].copy(old["UserName"])
        new["secret"].copy(old["PasswordSecretArn"])
        new["name"].copy(old["DatabaseName"])
        new.note(
            "two slurmdbd must not share a database, and this one cannot read that of a Slurm "
            f"later than slurm.version, which is {DEFAULT.version} by default. Unless name is set, "
            "it starts a new one. Set security_group to the server's."
        )
        convert_groups(head, accounting["host"])
        if subnets.first_zone:
            accounting["host"]["zones"].add(subnets.first_zone)
    external = settings["ExternalSlurmdbd"]
    if external["Host"].text:
        accounting["slurmdbd"]["host"].copy(external["Host"])
        accounting["slurmdbd"]["port"].copy(external["Port"])
        accounting["slurmdbd"].note(
            f"it must run slurm.version ({DEFAULT.version} by default) or up to three releases "
            "later, with a SlurmUser that is root or has the uid 64030."
        )


def _directory(old: Key, directory: Target) -> None:
    if not (domain := old["DomainName"].text):
        return
    directory["type"].set("active-directory")
    for server in filter(None, map(str.strip, old["DomainAddr"].text.split(","))):
        directory["uri"].add(server if "://" in server else f"ldaps://{server}", old["DomainAddr"])
    base = domain if "=" in domain else ",".join(f"DC={part}" for part in domain.split("."))
    directory["base"].set(base, old["DomainName"])
    directory["bind_user"].copy(old["DomainReadOnlyUser"], required=True)
    directory["secret"].copy(old["PasswordSecretArn"], required=True)
    directory["filter"].copy(old["LdapAccessFilter"], required=True)
