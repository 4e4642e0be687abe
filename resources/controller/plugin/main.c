/* job_submit/slurmtide: a thread in slurmctld that does sooner what Slurm does on slow timers.
 *
 * - It starts a job when its nodes have registered, not at the next 30 s tick.
 * - It wakes the manager when a job is given a node that is powered down.
 * - It has busy nodes register again. Slurm then requeues a batch job that its node does not have.
 * - It pings new nodes, so that Slurm takes no late registration of theirs for a reboot.
 * - It notes which job ids are taken, as a crash loses the last five seconds of Slurm's state.
 * - It has Slurm save its copy of the accounts, from which it starts while slurmdbd is away.
 * - It has a new user's first submission try again, until the agent has made an account for it.
 * - It gives a job the cheapest nodes that fit, in node_choice.c.
 * - It refuses --reboot, and says when no mail will go. Slurm would silently ignore both.
 *
 * It is a job_submit plugin because no other program loads those. It changes no job.
 * runtime/controller/apply/plugin.py builds it, and defines what is in capitals and not found here.
 */

const char plugin_name[] = "slurmtide";
const char plugin_type[] = "job_submit/slurmtide";
const uint32_t plugin_version = SLURM_VERSION;

static const locks TO_READ_NODES = {{READ, NONE, READ, NONE, NONE}};
static const locks TO_READ_JOBS = {{READ, READ, NONE, NONE, READ}};
static const locks TO_START_JOBS = {{READ, WRITE, WRITE, READ, READ}};

enum { LOOKS_A_SECOND = 20 };

static bool is_usable;

/* Job ids. The file has the first that is certain to be unused. */

enum { IDS_AHEAD = 100, MOST_IDS_SKIPPED = 100000, OWN_PART_OF_AN_ID = 0x3ffffff };

static pthread_mutex_t ids_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_read_ids;
static uint32_t promised_id, noted_id;
static double submitted_at;

static void note_id(uint32_t id)
{
	int file = open(JOB_IDS, O_WRONLY | O_CREAT | O_DSYNC | O_CLOEXEC, 0600);
	if (file < 0 || dprintf(file, "%10u\n", id) < 0)
		slurm_error("slurmtide: cannot write %s: %m", JOB_IDS);
	if (file >= 0)
		close(file);
	noted_id = id;
}

/* The caller has ids_lock, and a lock on the jobs that keeps Slurm from taking an id. */
static uint32_t next_id(void)
{
	uint32_t next = get_next_job_id(true) & OWN_PART_OF_AN_ID;
	if (has_read_ids)
		return next;
	FILE *file = fopen(JOB_IDS, "re");
	if (!file || fscanf(file, "%u", &noted_id) != 1)
		noted_id = 0;
	if (file)
		fclose(file);
	has_read_ids = true;
	/* A far higher one is from before the ids began again at the lowest. */
	for (uint32_t left = noted_id - next; left > 0 && left < MOST_IDS_SKIPPED; left--)
		if ((get_next_job_id(false) & OWN_PART_OF_AN_ID) + 1 >= noted_id)
			break;
	return promised_id = get_next_job_id(true) & OWN_PART_OF_AN_ID;
}

/* Submissions pass here side by side, and take their ids later. So each is counted. */
static void promise_an_id(void)
{
	pthread_mutex_lock(&ids_lock);
	uint32_t next = next_id();
	if (promised_id - next > MOST_IDS_SKIPPED) /* Or it is below. */
		promised_id = next;
	if (noted_id - ++promised_id > IDS_AHEAD)
		note_id(promised_id + IDS_AHEAD);
	submitted_at = seconds();
	pthread_mutex_unlock(&ids_lock);
}

/* Takes in the ids of an array's tasks, and in a lull gives back those that were noted ahead. */
static void correct_the_ids(void)
{
	static double looked_at;
	if (has_read_ids && (seconds() - looked_at < 1 || time(NULL) - last_job_update > 5))
		return;
	looked_at = seconds();
	lock_slurmctld(TO_READ_JOBS);
	pthread_mutex_lock(&ids_lock);
	uint32_t next = next_id();
	unlock_slurmctld(TO_READ_JOBS);
	if (next > noted_id || (next < noted_id && seconds() - submitted_at > 2))
		note_id(promised_id = next);
	pthread_mutex_unlock(&ids_lock);
}

/* Jobs that wait for their nodes. */

static bitmap *booting, *wanted;
static bitmap *booted[2]; /* Those that were booting in this round of asking, and in the last. */
static struct first_ping {
	double period, pinged_at;
	bitmap *booted[2]; /* The same, for its own periods. */
} first_pings[] = {{.period = 3}, {.period = 7}};
enum { FIRST_PINGS = sizeof(first_pings) / sizeof(*first_pings) };
static bool may_start_jobs;
static double started_at, asked_at;

/* With thousands of nodes, it makes a pass at once only for a new demand. */
static void wake_the_manager(const char *hint)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = MANAGER_SOCKET};
	int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (connection < 0)
		return;
	if (!connect(connection, (struct sockaddr *) &address, sizeof(address)))
		send(connection, hint, strlen(hint), MSG_NOSIGNAL);
	close(connection);
}

/* The caller has a lock on the nodes. At a takeover, Slurm makes its tables anew. */
static void fit_the_bitmaps(void)
{
	if (booting && bit_size(booting) == bit_size(booting_node_bitmap))
		return;
	replace(&booting, bit_copy(booting_node_bitmap));
	replace(&wanted, bit_alloc(bit_size(booting)));
	for (int round = 0; round < 2; round++) {
		replace(&booted[round], bit_copy(booting));
		for (int ping = 0; ping < FIRST_PINGS; ping++)
			replace(&first_pings[ping].booted[round], bit_copy(booting));
	}
	may_start_jobs = true;
}

static void look_at_the_nodes(void)
{
	static time_t looked_at;
	if (booting && last_node_update < looked_at - 1) /* Slurm counts whole seconds. */
		return;
	looked_at = time(NULL);
	lock_slurmctld(TO_READ_NODES);
	fit_the_bitmaps();
	bitmap *now_wanted = bit_copy(power_down_node_bitmap);
	bit_and_not(now_wanted, idle_node_bitmap);
	bool is_any_wanted = !bit_super_set(now_wanted, wanted);
	may_start_jobs |= !bit_super_set(booting, booting_node_bitmap);
	replace(&wanted, now_wanted);
	replace(&booting, bit_copy(booting_node_bitmap));
	unlock_slurmctld(TO_READ_NODES);
	bit_or(booted[0], booting);
	for (int ping = 0; ping < FIRST_PINGS; ping++)
		bit_or(first_pings[ping].booted[0], booting);
	if (is_any_wanted)
		wake_the_manager("look\n");
}

static void start_jobs(void)
{
	static double not_before;
	double began = seconds();
	if (began < not_before || began < asked_at + 0.3)
		return;
	lock_slurmctld(TO_START_JOBS);
	began = seconds();
	job_time_limit(); /* What the tick calls. */
	unlock_slurmctld(TO_START_JOBS);
	started_at = seconds();
	not_before = started_at + 10 * (started_at - began); /* It walks all jobs. */
	may_start_jobs = false;
	/* Slurm saves neither a registration nor this start, and would repeat it after a crash. */
	schedule_job_save();
	schedule_node_save();
	wake_the_manager("booted\n");
}

/* The caller has a lock on the nodes. */
static void send_to(bitmap *nodes, uint16_t type)
{
	request *asking = slurm_xcalloc(1, LAYOUT_request_size, true, false, "", 0, __func__);
	*asking = (request) {
		.node_count = bit_set_count(nodes), .nodes = bitmap2hostlist(nodes),
		.receiver = -1, .has_receiver = true, /* Anyone may read it. */
		.protocol = OLDEST_PROTOCOL << 8, /* Nodes outlast an upgrade. */
		.type = type, .flags = WITH_ADDRESSES,
	};
	ping_begin();
	agent_queue_request(asking);
}

/* New nodes.
 *
 * slurmd -b gives its own start as the node's boot, and Slurm dates that anew from the arrival of
 * each registration. If the date is later than the node's last answer, Slurm sees a reboot and
 * requeues the jobs. So while a node has only answered in its first second, a delay of a moment is
 * enough. Each later answer allows a delay as long as the node's age then.
 */

static void ping_the_new_nodes(void)
{
	for (int each = 0; each < FIRST_PINGS; each++) {
		struct first_ping *ping = &first_pings[each];
		if (seconds() < ping->pinged_at + ping->period)
			continue;
		ping->pinged_at = seconds();
		lock_slurmctld(TO_READ_NODES);
		fit_the_bitmaps();
		bitmap *due = ping->booted[1];
		bit_and(due, up_node_bitmap);
		bit_and_not(due, ping->booted[0]);
		bit_and_not(due, booting_node_bitmap);
		bit_and_not(due, power_down_node_bitmap);
		if (bit_set_count(due))
			send_to(due, PING);
		unlock_slurmctld(TO_READ_NODES);
		replace(&ping->booted[1], ping->booted[0]);
		ping->booted[0] = bit_copy(booting);
	}
}

/* Jobs that no node has.
 *
 * Slurm allows a launch BatchStartTimeout from the job's allocation, which is long past for one
 * that was put on a booting node. It would take such a job for lost while it is being launched.
 * So asking and starting keep apart in time, and nodes that have just booted are not asked.
 */

enum { ROUND_SECONDS = 15, NODES_AT_ONCE = 5 };

/* A node shows a job only after the cluster file's prologs, so it is spared for that much longer. */
static unsigned prolog_seconds(void)
{
	unsigned value;
	FILE *file = fopen(PROLOG_TIME, "re");
	if (!file || fscanf(file, "%u", &value) != 1)
		value = 0;
	if (file)
		fclose(file);
	return value;
}

static void ask_the_next_nodes(void)
{
	static int64_t next = -1; /* Between two rounds. */
	static double began_at, aged_at;
	static unsigned quiet_looks;
	double now = seconds();
	if (next < 0) {
		/* Slurm sends its own pings only while none is under way, so leave it a gap. */
		if (!is_ping_done() || ++quiet_looks < 2 * LOOKS_A_SECOND)
			return;
		if (now < began_at + ROUND_SECONDS)
			return;
		next = quiet_looks = 0;
		began_at = now;
	}
	if (now < started_at + 2)
		return;

	lock_slurmctld(TO_READ_NODES);
	fit_the_bitmaps();
	bitmap *busy = bit_copy(up_node_bitmap), *chosen = bit_alloc(bit_size(busy));
	bitmap *unasked[] = {
		idle_node_bitmap, power_down_node_bitmap, booting_node_bitmap, booted[0], booted[1],
	};
	for (size_t each = 0; each < sizeof(unasked) / sizeof(*unasked); each++)
		bit_and_not(busy, unasked[each]);
	uint32_t count = 0;
	while (count < NODES_AT_ONCE && (next = bit_ffs_from_bit(busy, next)) >= 0) {
		bit_set(chosen, next++);
		count++;
	}
	if (count) {
		send_to(chosen, REGISTER_AGAIN);
		asked_at = now;
	}
	unlock_slurmctld(TO_READ_NODES);
	slurm_bit_free(&busy);
	slurm_bit_free(&chosen);
	if (next < 0 && now >= aged_at + prolog_seconds()) {
		aged_at = now;
		replace(&booted[1], booted[0]);
		booted[0] = bit_copy(booting);
	}
}

/* Accounts. */

enum { UNKNOWN_USER = 0, SECONDS_TO_ADMIT = 30 };

static void save_the_accounts(void)
{
	struct stat asked;
	/* slurmdbd's news of the change may still be on its way. */
	if (!stat(SAVE_ACCOUNTS, &asked) && time(NULL) > asked.st_mtime && !unlink(SAVE_ACCOUNTS))
		dump_assoc_mgr_state();
}

/* The folder is there only if every user is meant to have an account. */
static bool awaits_an_account(uint32_t uid)
{
	char path[sizeof(NEW_USERS) + 12];
	struct stat noted;
	if (!accounting_enforce || assoc_mgr_get_admin_level(acct_db_conn, uid) != UNKNOWN_USER)
		return false;
	snprintf(path, sizeof(path), NEW_USERS "/%u", uid);
	mknod(path, S_IFREG | 0600, 0);
	return !stat(path, &noted) && time(NULL) - noted.st_mtime < SECONDS_TO_ADMIT;
}

static void *watch(void *unused)
{
	for (;; usleep(1000000 / LOOKS_A_SECOND)) {
		/* A slurmctld that is stopping waits for its RPCs. It saves no state if it then finds
		 * a lock held, so count as one. */
		server_thread_incr();
		if (!slurmctld_config.thread_id_save) {
			replace(&booting, NULL);
			has_read_ids = false;
			table.is_stale = true;
		} else if (!slurmctld_config.stopping_since) {
			correct_the_ids();
			save_the_accounts();
			look_at_the_nodes();
			bool is_paused = !access(PAUSED, F_OK);
			if (!is_paused && may_start_jobs)
				start_jobs();
			else if (!is_paused)
				ask_the_next_nodes();
			ping_the_new_nodes();
		}
		server_thread_decr();
	}
	return unused;
}

static bool has_our_layout(void)
{
	char name[HOST_NAME_MAX + 1] = "";
	gethostname(name, HOST_NAME_MAX);
	name[strcspn(name, ".")] = 0;
	return !strncmp(name, slurmctld_config.short_name, HOST_NAME_MAX);
}

int init(void)
{
	pthread_t thread;
	is_usable = IMPORTS(IS_THERE) has_our_layout() && !pthread_create(&thread, NULL, watch, NULL);
	if (is_usable && !start_choosing_nodes())
		slurm_error("slurmtide: with this build of Slurm, nodes are chosen by weight alone");
	FILE *mark = is_usable ? fopen(AT_WORK, "we") : NULL;
	if (mark) {
		fprintf(mark, "%d\n", getpid());
		fclose(mark);
	}
	return 0;
}

static int refuse_a_reboot(submission *job, char **error)
{
	if (!is_usable || !job->reboot || job->reboot == NOT_SET)
		return 0;
	*error = slurm_xstrdup("Slurm reboots no cloud node for a job. Use `scontrol reboot NODE` first.");
	return NOT_SUPPORTED;
}

/* Slurm shows the message of a submission that it takes, too. */
static void tell_of_no_mail(submission *job, char **message)
{
	char notice[200] = "";
	bool has_type = job->mail_type && job->mail_type != NOT_SET;
	FILE *file = has_type || job->mail_user ? fopen(MAIL_NOTICE, "re") : NULL;
	if (!file)
		return;
	if (fgets(notice, sizeof(notice), file))
		*message = slurm_xstrdup(notice);
	else if (!has_type)
		*message = slurm_xstrdup("No mail will be sent without --mail-type, such as END,FAIL.");
	fclose(file);
}

int job_submit(submission *job, uint32_t uid, char **message)
{
	if (!is_usable)
		return 0;
	if (awaits_an_account(uid))
		return EAGAIN; /* sbatch, srun and salloc try again. */
	promise_an_id();
	int refusal = refuse_a_reboot(job, message);
	if (!refusal)
		tell_of_no_mail(job, message);
	return refusal;
}

int job_modify(submission *change, void *job, uint32_t uid, char **error)
{
	return refuse_a_reboot(change, error);
}
