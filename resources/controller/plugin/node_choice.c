/* Gives a job the cheapest nodes that fit. Slurm alone takes the lightest until it has enough.
 *
 * Slurm selects first, as it always does. If that would launch nodes, and a cheaper set seems to
 * fit, Slurm selects again from that set alone. If it refuses, or a limit would, its first choice
 * stands. So whether a job can start, and what fits on a node, are never decided here.
 */

typedef int select_function(job_record *job, bitmap *nodes, uint32_t fewest, uint32_t most,
			    uint32_t wished, uint16_t mode, void *may_preempt, void **preempted,
			    void *reserved, void *will_run);
static select_function *slurm_select;
static int (*slurm_evaluate)(evaluation *);
static bool (*slurm_allows_a_shortcut)(int topology);
static int (*slurm_evaluate_one)(evaluation *, int node);
static bool (*forget_counted_gres)(void *requests);

/* Of sets that cost the same, the one with fewest nodes wins: each has a disk, and a boot. */
enum { SURCHARGE = 100 }; /* As prices are, in millionths of a dollar an hour. */

typedef struct {
	job_record *job;
	int64_t node_count;
	bitmap *chosen; /* By Slurm. */
	bitmap *unlaunched; /* Powered down, and not yet given to any job. */
	node_room *room; /* What each node can give this job, by Slurm's own count. */
	uint32_t fewest_nodes, most_nodes; /* 0 until Slurm has worked out every node's room. */
	bool needs_every_room;
	gres_counts gpus;
	/* The nodes to choose from, by kind. A kind with no pool is paid for already. */
	kind kinds[MOST_KINDS];
	struct { const pool *pool; bool is_chosen; } origins[MOST_KINDS];
	int kind_count;
	uint16_t *kind_of; /* From 1. */
} choice;

static __thread choice *observed;

/* The select plugin calls this once it has worked out each node's room. The last call counts. */
static int evaluate(evaluation *nodes)
{
	if (observed) {
		for (int64_t node = 0; node < observed->node_count; node++) {
			node_room *room = nodes->avail_res_array[node];
			observed->room[node] = room ? *room : (node_room) {0};
		}
		observed->fewest_nodes = nodes->min_nodes;
		observed->most_nodes = nodes->max_nodes;
	}
	return slurm_evaluate(nodes);
}

/* Where Slurm has this, it takes the first node that fits a one-node job, and looks at no other. */
static bool allows_a_shortcut(int topology)
{
	return !(observed && observed->needs_every_room) && slurm_allows_a_shortcut(topology);
}

/* That shortcut adds up the GPUs of all nodes that it has tried. For --gpus it then takes a node
 * with too few, and the job holds up its queue for good. */
static int evaluate_one(evaluation *nodes, int node)
{
	forget_counted_gres(nodes->job_ptr->gres_list_req);
	return slurm_evaluate_one(nodes, node);
}

static int count_gpus(void *item, void *argument)
{
	gres_request *request = item;
	gres_counts *sum = argument;
	if (request->gres_name && !strcmp(request->gres_name, "gpu")) {
		sum->gres_per_job += LEAST(request->gres_data->gres_per_job, UINT32_MAX);
		sum->gres_per_node += LEAST(request->gres_data->gres_per_node, UINT32_MAX);
		sum->gres_per_task += LEAST(request->gres_data->gres_per_task, UINT32_MAX);
	}
	return 0;
}

static int64_t cpus_per_task(const choice *c)
{
	return MOST(c->job->details->cpus_per_task, 1);
}

static int64_t task_count(const choice *c)
{
	return nodes_for(c->job->details->min_cpus, cpus_per_task(c));
}

static int64_t gpu_count(const choice *c)
{
	return c->gpus.gres_per_job ?: LEAST(c->gpus.gres_per_task * task_count(c), UINT32_MAX);
}

static int64_t tasks_on(const choice *c, int64_t node)
{
	int64_t tasks = c->room[node].cpus / cpus_per_task(c), gpus = c->gpus.gres_per_task;
	return gpus ? LEAST(tasks, c->room[node].gpus / gpus) : tasks;
}

/* Slurm holds a job to this cap, and to limits, only once it has its nodes. It tries no others. */
static bool has_a_cap(void)
{
	return max_powered_nodes != NO_VAL;
}

/* Slurm's own check, for so many jobs like this one, on what it has just selected. Slurm repeats it
 * for the nodes that stand in the end, and that sets the job's reason anew. */
static bool is_within_limits(job_record *job, uint32_t node_count, uint64_t jobs)
{
	if (!(accounting_enforce & ENFORCE_LIMITS))
		return true;
	if (!job->job_resrcs || !job->tres_req_cnt || !job->part_ptr)
		return false;
	accounting_locks locks = {.associations = READ, .qos = WRITE, .tres = READ};
	assoc_mgr_lock(&locks);
	uint64_t counts[slurmctld_tres_cnt];
	memcpy(counts, job->tres_req_cnt, sizeof(counts));
	counts[TRES_CPU] = job->total_cpus ?: job->details->min_cpus;
	counts[TRES_MEMORY] = job_get_tres_mem(job->job_resrcs, 0, 0, 0, NULL, NULL, false, 0, 0);
	gres_stepmgr_set_job_tres_cnt(job->gres_list_req, node_count, counts, true);
	for (int each = 0; each < slurmctld_tres_cnt; each++)
		counts[each] *= counts[each] < NO_VAL ? jobs : 1;
	counts[TRES_NODE] = node_count;
	/* With no flags it sums the weights, which is the most that they can come to. */
	counts[TRES_BILLING] = assoc_mgr_tres_weighted(counts, job->part_ptr->billing_weights, 0, true);
	bool is_within = acct_policy_job_runnable_post_select(job, counts, true);
	assoc_mgr_unlock(&locks);
	return is_within;
}

/* Slurm counts all GPUs of a node against a job that has it whole, but only later. */
static bool may_exceed_a_limit(job_record *job, bitmap *nodes)
{
	if (accounting_enforce & ENFORCE_LIMITS && job->details->whole_node & WHOLE_NODE_REQUIRED)
		FOR_EACH_NODE(node, nodes)
			if (pool_of(node)->gpus)
				return true;
	return !is_within_limits(job, bit_set_count(nodes), 1);
}

/* For a QOS, the user's jobs in this account stand for those that it counts. */
static int64_t room_for_jobs(job_record *job)
{
	accounting_locks locks = {.associations = READ, .qos = READ};
	qos *own[2];
	int64_t room = NO_LIMIT;
	assoc_mgr_lock(&locks);
	association *user = job->assoc_ptr;
	if (user && user->usage) {
		acct_policy_set_qos_order(job, &own[0], &own[1]);
		uint32_t most = NO_LIMIT;
		for (int each = 0; each < 2 && own[each]; each++) {
			most = LEAST(most, own[each]->grp_jobs);
			most = LEAST(most, LEAST(own[each]->max_jobs_pa, own[each]->max_jobs_pu));
		}
		room = (int64_t) (most == NO_LIMIT ? user->max_jobs : most) - user->usage->used_jobs;
	}
	for (association *each = user; each && each->usage; each = each->usage->parent_assoc_ptr)
		room = LEAST(room, (int64_t) each->grp_jobs - each->usage->used_jobs);
	assoc_mgr_unlock(&locks);
	return room;
}

/* How many of these jobs the limits leave room for, and 1 at least. */
static int64_t allowed_by_limits(job_record *job, int64_t most)
{
	if (!(accounting_enforce & ENFORCE_LIMITS))
		return most;
	int64_t least = 1, room = room_for_jobs(job);
	for (most = LEAST(most, room); least < most;) {
		int64_t middle = most - (most - least) / 2;
		if (is_within_limits(job, 1, middle))
			least = middle;
		else
			most = middle - 1;
	}
	return least;
}

static bool takes_whole_nodes(const job_details *details)
{
	return details->whole_node & WHOLE_NODE_REQUIRED || !details->pn_min_memory;
}

static void add_to_its_kind(choice *c, int64_t node, const pool *pool, bool is_chosen)
{
	kind new = {tasks_on(c, node), c->room[node].gpus, pool ? pool->price + SURCHARGE : 0};
	int each = c->kind_count - 1; /* Neighbours are mostly alike. */
	while (each >= 0 && (c->origins[each].pool != pool || c->origins[each].is_chosen != is_chosen ||
			     c->kinds[each].tasks != new.tasks || c->kinds[each].gpus != new.gpus))
		each--;
	if (each < 0 && c->kind_count == MOST_KINDS)
		return;
	if (each < 0) {
		c->kinds[each = c->kind_count++] = new;
		c->origins[each].pool = pool;
		c->origins[each].is_chosen = is_chosen;
	}
	c->kinds[each].count++;
	c->kind_of[node] = each + 1;
}

/* Nodes that are up, but that the job can do without, are left to others or to time out. */
static void leave_out_spare_nodes(choice *c, need left)
{
	left = less_those_taken(left, c->kinds, c->kind_count);
	for (kind *each = c->kinds + c->kind_count - 1; each >= c->kinds; each--)
		while (each->taken && left.fewest_nodes < 0 && left.tasks + each->tasks <= 0 &&
		       (!gpu_count(c) || left.gpus + each->gpus <= 0)) {
			each->taken--;
			left.tasks += each->tasks;
			left.gpus += each->gpus;
			left.fewest_nodes++;
		}
}

/* How many of an array's tasks may start with this one. Licences may hold any back. */
static int64_t tasks_to_come(job_record *job)
{
	const job_array *array = job->array_recs;
	if (!array || job->licenses || has_a_cap() || takes_whole_nodes(job->details))
		return 1;
	int64_t allowed = (int64_t) array->max_run_tasks - array->tot_run_tasks;
	int64_t tasks = array->max_run_tasks ? LEAST(array->task_cnt, allowed) : array->task_cnt;
	return allowed_by_limits(job, tasks);
}

static int64_t array_tasks_on(const choice *c, const pool *pool)
{
	const job_details *details = c->job->details;
	uint64_t cpus = MOST(nodes_for(details->min_cpus, pool->threads), 1) * pool->threads;
	uint64_t memory = MOST(details->pn_min_memory & ~MEM_PER_CPU, 1);
	uint64_t gpus = MOST(gpu_count(c), c->gpus.gres_per_node);
	uint64_t tasks = pool->memory / memory / (details->pn_min_memory & MEM_PER_CPU ? cpus : 1);
	tasks = LEAST(tasks, pool->cpus / cpus);
	return gpus ? LEAST(tasks, pool->gpus / gpus) : tasks;
}

/* Takes one node of the cheapest set for all tasks to come, in which no task spans nodes. */
static bool look_ahead(choice *c, need one, double cost_of_one, int64_t to_come)
{
	kind kinds[MOST_KINDS] = {0}, *first = NULL;
	int64_t room = 0, nodes_for_one = 0;
	for (int each = 0; each < c->kind_count; each++) {
		const pool *pool = c->origins[each].pool;
		const kind *own = &c->kinds[each];
		if (pool && own->tasks >= one.tasks && own->gpus >= one.gpus)
			kinds[each] = (kind) {array_tasks_on(c, pool), 0, pool->price, own->count};
		room += kinds[each].tasks * kinds[each].count;
		nodes_for_one += own->taken;
	}
	int64_t tasks = LEAST(to_come, room);
	double cost = cheapest_set(kinds, c->kind_count, (need) {tasks, .most_nodes = tasks});
	if (tasks < 2 || isinf(cost) || (nodes_for_one > 1 && cost >= cost_of_one * tasks))
		return false;
	for (kind *each = kinds; each < kinds + c->kind_count; each++)
		if (each->taken && (!first || each->price * first->tasks < first->price * each->tasks))
			first = each;
	for (int each = 0; each < c->kind_count; each++)
		c->kinds[each].taken = &kinds[each] == first;
	return true;
}

/* Pools are compared within the last group that Slurm has reached. So weights and regions hold. */
static uint32_t last_group(const choice *c)
{
	uint32_t group = 0;
	FOR_EACH_NODE(node, c->chosen)
		if (slurm_bit_test(c->unlaunched, node))
			group = MOST(group, pool_of(node)->group);
	return group;
}

/* Returns no nodes if it knows of nothing better than Slurm's. */
static bitmap *cheaper_nodes(choice *c, uint32_t wished)
{
	uint32_t group = last_group(c);
	if (!group || !c->most_nodes || (has_a_cap() && takes_whole_nodes(c->job->details)))
		return NULL;
	int64_t count = bit_set_count(c->chosen), most = has_a_cap() ? count : c->most_nodes;
	need left = {
		task_count(c), gpu_count(c),
		MOST(c->fewest_nodes, LEAST(wished, count)), LEAST(most, c->node_count),
	};
	bitmap *nodes = bit_alloc(c->node_count);
	double slurms_cost = 0;
	for (int64_t node = 0; node < c->node_count; node++) {
		if (!c->room[node].cpus)
			continue;
		bool is_chosen = slurm_bit_test(c->chosen, node);
		bool is_new = slurm_bit_test(c->unlaunched, node);
		const pool *pool = pool_of(node);
		if (pool->group == group && is_new) {
			slurms_cost += is_chosen ? pool->price + SURCHARGE : 0;
			add_to_its_kind(c, node, pool, false);
		} else if (is_chosen && is_new) {
			bit_set(nodes, node);
			left = (need) {
				left.tasks - tasks_on(c, node), left.gpus - c->room[node].gpus,
				left.fewest_nodes - 1, left.most_nodes - 1,
			};
		} else if (is_chosen || pool->group == group) {
			add_to_its_kind(c, node, NULL, is_chosen);
		}
	}

	double cost = cheapest_set(c->kinds, c->kind_count, left);
	leave_out_spare_nodes(c, left);
	bool may_share = cost > 0 && left.fewest_nodes == 1 && !bit_set_count(nodes);
	int64_t to_come = may_share ? tasks_to_come(c->job) : 1;
	bool is_shared = to_come > 1 && look_ahead(c, left, cost, to_come);
	if (!is_shared && cost >= slurms_cost) {
		slurm_bit_free(&nodes);
		return NULL;
	}
	for (int64_t node = 0; node < c->node_count; node++)
		if (c->kind_of[node] && c->kinds[c->kind_of[node] - 1].taken-- > 0)
			bit_set(nodes, node);
	if (bit_super_set(nodes, c->chosen) && bit_super_set(c->chosen, nodes))
		replace(&nodes, NULL);
	return nodes;
}

/* Slurm takes any node that is up before a new one, and this job would keep a dear one up. */
static bool wastes_gpus(const choice *c)
{
	FOR_EACH_NODE(node, c->chosen)
		if (slurm_bit_test(table.kept_for_gpus, node) && !slurm_bit_test(c->unlaunched, node) &&
		    !c->room[node].gpus)
			return true;
	return false;
}

static int select_nodes_by_price(job_record *job, bitmap *nodes, uint32_t fewest, uint32_t most,
				 uint32_t wished, uint16_t mode, void *may_preempt, void **preempted,
				 void *reserved, void *will_run)
{
#define SELECT(from, victims) \
	slurm_select(job, from, fewest, most, wished, mode, victims, preempted, reserved, will_run)

	/* One that is to run now holds the write lock on the jobs, so no two are here at once. */
	if (mode != RUN_NOW || !job->details || job->details->req_node_bitmap ||
	    job->bit_flags & SPREAD_JOB || !has_a_table(bit_size(nodes)))
		return SELECT(nodes, may_preempt);

	choice c = {.job = job, .node_count = bit_size(nodes), .chosen = nodes};
	c.room = calloc(c.node_count, sizeof(*c.room));
	c.kind_of = calloc(c.node_count, sizeof(*c.kind_of));
	bitmap *offered = bit_copy(nodes), *cheaper = NULL;
	observed = c.room && c.kind_of ? &c : NULL;
	int error = SELECT(nodes, may_preempt);
	if (error || !observed || (preempted && *preempted))
		goto done;

	c.unlaunched = bit_copy(power_down_node_bitmap);
	bit_and(c.unlaunched, idle_node_bitmap);
	if (!bit_overlap_any(nodes, c.unlaunched) && !bit_overlap_any(nodes, table.kept_for_gpus))
		goto done;
	c.needs_every_room = true;
	if (!c.most_nodes) {
		bit_copybits(nodes, offered);
		if (SELECT(nodes, NULL))
			goto as_at_first;
	}
	if (wastes_gpus(&c)) {
		bit_copybits(nodes, offered);
		bit_and_not(nodes, table.kept_for_gpus);
		if (SELECT(nodes, NULL))
			goto as_at_first;
		bit_and_not(offered, table.kept_for_gpus);
	}
	observed = NULL;
	if (job->gres_list_req)
		list_for_each(job->gres_list_req, count_gpus, &c.gpus);
	if (!(cheaper = cheaper_nodes(&c, wished)))
		goto done;
	bit_copybits(nodes, cheaper);
	if (!SELECT(nodes, NULL) && !may_exceed_a_limit(job, nodes))
		goto done;
as_at_first:
	bit_copybits(nodes, offered);
	error = SELECT(nodes, may_preempt);
done:
	observed = NULL;
	replace(&offered, NULL);
	replace(&cheaper, NULL);
	replace(&c.unlaunched, NULL);
	free(c.room);
	free(c.kind_of);
	return error;
#undef SELECT
}

static bool start_choosing_nodes(void)
{
	if (!KNOWS_THE_RECORDS)
		return false;
	if ((forget_counted_gres = dlsym(RTLD_DEFAULT, "gres_sched_init")))
		redirect("topology_g_eval_node", evaluate_one, (void **) &slurm_evaluate_one);
	redirect("topology_g_allow_one_node", allows_a_shortcut, (void **) &slurm_allows_a_shortcut);
	return redirect("topology_g_eval_nodes", evaluate, (void **) &slurm_evaluate) &&
	       redirect("select_g_job_test", select_nodes_by_price, (void **) &slurm_select);
}
