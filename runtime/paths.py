"""Where things are on an instance."""

from pathlib import Path

RELEASES = Path("/opt/slurmtide/releases")
CURRENT = Path("/opt/slurmtide/lib")  # A link to the release in force.
LIB = Path(__file__).resolve().parents[2]  # The release that this code is of.
RESOURCES = Path(__file__).resolve().parents[1] / "resources"
BIN = Path("/opt/slurmtide/bin")
HOST = Path("/etc/slurmtide/host.json")
PROXY = Path("/etc/slurmtide/proxy.env")
SETTINGS = Path("/etc/slurmtide/settings.json")
SLURM_CONF = Path("/etc/slurm/slurm.conf")
SLURM_STATE = Path("/var/spool/slurmtide")
UNITS = Path("/etc/systemd/system")
RUN = Path("/run/slurmtide")
MANAGER_SOCKET = RUN / "manager.sock"
SCHEDULING_PAUSED = RUN / "scheduling-paused"  # While a deploy has the partitions down.
PRICE_TABLE = RUN / "price-table"  # For the plugin.
NEXT_PASS = RUN / "next-pass"  # Its time of change is when the manager means to make one.
DAEMONS_DOWN = RUN / "daemons-down.json"  # Those of the other hosts that stay up.
PENDING = RUN / "pending.json"  # Changes of accounts that Slurm has refused so far.
POLICY_LOCK = RUN / "policy.lock"
POLICY_RECORD = SLURM_STATE / "policy.json"  # What the last sync has put into slurmdbd.
ACCOUNT_TREE = RUN / "account-tree.json"
BUDGETS = RUN / "budgets.json"  # The accounts', for root.
PUBLIC_BUDGETS = RUN / "public-budgets.json"  # The same, less what PrivateData hides.
STATUS = RUN / "status.json"
CONSOLES = Path("/var/log/slurmtide/consoles")
SCRIPT_LOG = Path("/var/log/slurmtide/scripts.log")
STEPPING_DOWN = RUN / "stepping-down"
JOB_USERS = RUN / "jobs"  # The Prolog notes each job's uid here, under its id.
JOB_FOLDERS = Path("/var/lib/slurm/job-folders")  # Where each job's /tmp and /var/tmp really are.
WATCHED = RUN / "watched.json"  # The mounts and GPUs that a node's monitor checks.
JOB_ROLE = RUN / "job-role"
# systemd empties this folder when slurmctld stops, so the file cannot outlast the fact.
ACTIVE = Path("/run/slurmctld/in-charge")
# Names this controller alone, so that a command waits for no dead one, and reaches no other.
OWN_SLURM_CONF = Path("/etc/slurmtide/slurm.conf")
OWN_SLURM = {"SLURM_CONF": str(OWN_SLURM_CONF)}  # As a command's environment.
NODES_SLURM = {"SLURM_CONF": "/run/slurm/conf/slurm.conf"}  # slurmd's copy of the controller's.
NEXT_JOB_ID = SLURM_STATE / "state/next-job-id"
ENDED_JOBS = SLURM_STATE / "state/ended-jobs.log"  # For their cost, if no history is kept.
JOB_HISTORY = SLURM_STATE / "history/jobs"
MAIL_SPOOL = SLURM_STATE / "mail"
MAIL_NOTICE = Path("/etc/slurmtide/mail-notice")  # For users who ask for mail, if none goes.
NEW_USERS = RUN / "new-users"  # The plugin notes the uid of each submitter who has no account.
SAVE_ACCOUNTS = Path("/run/slurmctld/save-accounts")  # It asks the plugin for that.
ACCOUNTING_SOCKET = Path("/run/munge-accounting/socket")
DATABASE_IS_TORN = Path("/var/lib/slurmtide/database-is-torn")  # slurmdbd's unit waits for its end.
JWT_KEY = Path("/etc/slurmtide/jwt.key")
REST_AUTHORITY = Path("/etc/slurmtide/rest-ca.pem")
REST_CERTIFICATE = Path("/etc/slurmtide/rest-server.pem")
REST_PROXY_CONF = Path("/etc/slurmtide/rest-proxy.conf")
