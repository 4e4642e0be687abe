"""Rules for what users add to slurm.conf: anything goes, unless it breaks the manager."""

import re
from collections.abc import Iterator, Mapping

from ..errors import quoted
from .values import Rule, matching, regex, rule


def _with_fix(names: str, fix: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), fix)


_TIMES = _with_fix("suspendtime resumetimeout", "Set idle_timeout or boot_timeout on the queue.")
_RESERVED = {
    **_with_fix(
        """authinfo authtype clustername controladdr controlmachine credtype downnodes nodename
        nodeset partitionname poweraction resumefailprogram
        resumeprogram resumerate returntoservice slurmctldhost slurmctldport slurmdport slurmduser
        slurmctldaddr slurmctldprimaryoffprog slurmctldprimaryonprog
        slurmuser srunportrange statesavelocation suspendexcnodes suspendexcparts suspendexcstates
        suspendprogram suspendrate suspendtimeout""",
        "Remove it.",
    ),
    **_with_fix("prolog", "Name your script in slurm.hooks.prolog."),
    **_with_fix("prologslurmctld", "Name your script in slurm.hooks.controller_prolog."),
    **_with_fix(
        "epilogtimeout prologepilogtimeout prologtimeout",
        "Set timeout on each script of slurm.hooks.",
    ),
    **_with_fix("include", "Name the file as slurm.include."),
    **_TIMES,
}
_RESERVED_ON_QUEUES = {
    **_with_fix("partitionname powerdownonidle suspendtimeout", "Remove it."),
    **_with_fix("nodes", "Use pools or nodes_from."),
    **_with_fix("default", "Set default on the queue."),
    **_with_fix("priority prioritytier", "Set priority on the queue."),
    **_TIMES,
}
_RESERVED_ON_POOLS = {
    **_with_fix("bcastaddr nodeaddr nodehostname nodename port reason state", "Remove it."),
    **_with_fix("cpus procs", "It follows from instance_types."),
    **_with_fix("feature features", "Set features on the pool."),
    **_with_fix("weight", "Set weight on the pool."),
    **_with_fix("suspendtime", "Set idle_timeout on the queue."),
}
# Options inside a setting's list, each with what it would do.
_HARMFUL = {
    "slurmctldparameters": {
        "idle_on_node_suspend": "hand nodes that cannot launch back to the scheduler",
        "cloud_dns": "make every launch wait for DNS",
    },
    "prologflags": {"nohold": "start a job before it has its private folders"},
}
SETTING = re.compile(r'(\w{1,64})\s*=\s*(?:"([^"]*)"|(\S+))')


def _name(reserved: Mapping[str, str], example: str) -> Rule:
    def parse(text: str) -> str:
        if fix := reserved.get(text.lower()):
            raise ValueError(f"slurmtide needs its own value of {text}. {fix}")
        how = f"Spell it as Slurm's manual does, as in {example}."
        return matching(text, r"[A-Za-z][A-Za-z0-9]{0,63}", "Slurm setting", how)

    return rule(parse)


@rule
def setting_value(text: str) -> str:
    if not text or not text.isprintable() or '"' in text:
        raise ValueError(
            "Slurm cannot read this value. Write one line, with no double quote in it."
        )
    return text


@rule
def hook_path(text: str) -> str:
    if "://" in text or not text.isprintable() or not 0 < len(text) < 1000:
        raise ValueError(f"{quoted(text)} is not valid. Name a file beside the cluster file.")
    return text


@rule
def spank_line(text: str) -> str:
    """Slurm passes over a line that it cannot read, and sends no included file to other hosts."""
    how = "Write `optional` or `required`, a library's path and its arguments, with no # in them."
    if not text.isprintable() or len(text.encode()) > 4000:
        raise ValueError(f"{quoted(text)} is not valid. Write one line, of up to 4000 bytes.")
    return matching(text, r"(optional|required) +[^ #][^#]*", "SPANK line", how)


feature = regex(
    "feature",
    r"(?a)[A-Za-z][\w.-]{0,63}",
    "Use letters, digits, . - and _, and start with a letter.",
    what="name",
)
_cluster_setting = _name(_RESERVED, "MaxArraySize")
LINES = {_cluster_setting: setting_value}
OF_A_QUEUE = {_name(_RESERVED_ON_QUEUES, "MaxTime"): setting_value}
OF_A_POOL = {_name(_RESERVED_ON_POOLS, "MemSpecLimit"): setting_value}


def harmful_options(key: str, value: str) -> Iterator[str]:
    for option in value.split(","):
        if harm := _HARMFUL.get(key.lower(), {}).get(option.strip().lower()):
            yield f"{option.strip()} would {harm}. Remove it."


def lines_of(text: str) -> Iterator[tuple[int, str]]:
    """A slurm.conf's numbered lines, without blanks and comments. A final backslash joins two."""
    continued = ""
    for number, line in enumerate([*text.splitlines(), ""], 1):
        line = continued + re.split(r"(?<!\\)#", line)[0].replace("\\#", "#").rstrip()
        continued = line.removesuffix("\\") if line.endswith("\\") else ""
        if line.strip() and not line.endswith("\\"):
            yield number, line.strip()


def parse_settings_file(text: str) -> dict[str, str]:
    """Lines as slurm.conf has them, one setting on each. Raises ValueError with the line."""
    found: dict[str, tuple[str, str]] = {}
    for number, line in lines_of(text):
        if not (match := SETTING.fullmatch(line)):
            raise ValueError(
                f"line {number}: {quoted(line)} is not one setting. Write Key=Value; nodes and "
                "partitions come from queues."
            )
        try:
            key = _cluster_setting.validate(match[1])
            value = setting_value.validate(match[2] or match[3] or "")
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        if key.lower() in found:
            raise ValueError(f"line {number}: {key} is set twice. Keep one.")
        found[key.lower()] = key, value
    return dict(found.values())
