"""The TaskProlog, which gives a job `module`, AWS credentials, proxy and licence servers."""

import shlex
from pathlib import Path

from ...config.model import Config
from .. import files, paths
from ..aws.clients import REGIONAL, proxy_variables
from ..host.credentials import URL, VARIABLE
from ..host.users.shells import NOTICES

_MODULES = Path("/etc/profile.d/z-slurmtide-modules.sh")


def write_task_prolog(config: Config) -> None:
    """Slurm has room for one TaskProlog, so ours goes on to the cluster file's."""
    lines = ["#!/bin/sh"]
    if _MODULES.exists():  # For a job that comes from no login shell of a login node.
        lines.append(f'[ -n "$BASH_ENV" ] || echo export BASH_ENV={_MODULES}')
    if paths.JOB_ROLE.exists():
        lines += [
            f"echo export {VARIABLE}={URL}",
            *(f'[ -n "${key}" ] || echo export {key}={value}' for key, value in REGIONAL.items()),
            'if [ -z "$AWS_REGION$AWS_DEFAULT_REGION$AWS_PROFILE" ]; then',
            f"  echo export AWS_REGION={config.region}",
            f"  echo export AWS_DEFAULT_REGION={config.region}",
            "fi",
        ]
    else:  # A job from a login node that has aws_access brings this along.
        lines.append(f'[ "${VARIABLE}" != {URL} ] || echo unset {VARIABLE}')
    notice = f'"{NOTICES}/$SLURM_JOB_USER"'
    is_srun = '[ "${SLURM_STEP_ID:--1}" -ge 0 ]'  # A batch script has none, or a negative one.
    lines.append(f'[ ! -f {notice} ] || {is_srun} || sed "s/^/print /" {notice}')
    if proxy_variables():  # A job from a submitter comes without.
        lines.append(f'[ -n "$https_proxy$HTTPS_PROXY" ] || sed "s/^/export /" {paths.PROXY}')
    served = (lic for lic in config.slurm.licenses.values() if lic.server)
    if servers := dict.fromkeys(f"{lic.port or ''}@{lic.server}" for lic in served):
        lines.append(
            f'[ -n "$LM_LICENSE_FILE" ] || echo export LM_LICENSE_FILE={":".join(servers)}'
        )
    for key, value in config.slurm.settings.items():
        if key.lower() == "taskprolog":
            lines.append(f"exec {shlex.quote(value)}")
    files.write(paths.BIN / "task-prolog", "\n".join([*lines, ""]), mode=0o755)
