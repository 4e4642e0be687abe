/* slurmctld's own interface. No package has its headers, and each release changes it.
 *
 * runtime/controller/apply/plugin.py compiles this folder's files as one, with this one first.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* A member at its offset. What differs between releases is in config/catalog/slurm_releases.py. */
#define AT(offset, member) struct { char before_##offset[offset]; member; }
#define MOVING(type, name) AT(LAYOUT_##name, type name)

enum { NONE, READ, WRITE };
typedef struct { int levels[LAYOUT_lock_count]; } locks; /* Config, jobs, nodes, partitions, ... */
typedef struct { int associations, file, qos, resources, tres, users, wckeys; } accounting_locks;
typedef int64_t bitmap;
typedef union { /* slurmctld_config_t */
	struct {
		void *accounting_updates;
		struct { pthread_cond_t condition; pthread_mutex_t lock; } waits[2];
		time_t started_at;
		char long_name[HOST_NAME_MAX], short_name[HOST_NAME_MAX];
		bool resumes_backup, is_scheduling_off;
		int rpcs;
		volatile time_t stopping_since;
	};
	MOVING(volatile pthread_t, thread_id_save); /* It runs while this controller is in charge. */
} controller;
typedef struct { /* How agent_arg_t begins. */
	uint32_t node_count;
	uint16_t retries;
	uid_t receiver;
	bool has_receiver;
	void *address, *nodes;
	uint16_t protocol;
	int type;
	void *body;
	uint16_t flags;
} request;
enum { REGISTER_AGAIN = 1001, PING = 1008, WITH_ADDRESSES = 1 << 7 };
typedef union { /* slurm.h's job_desc_msg_t */
	MOVING(uint16_t, mail_type);
	MOVING(char *, mail_user);
	MOVING(uint16_t, reboot);
} submission;
enum { NOT_SET = 0xfffe, NOT_SUPPORTED = 2036 };

/* Of these large records, only what is read, each at its offset. Nothing in them is written.
 * They may move in a micro release, and a wrong one would crash slurmctld. Only x86-64 is tested. */
#ifdef __x86_64__
#define KNOWS_THE_RECORDS IS_A_CHECKED_MICRO
#else
#define KNOWS_THE_RECORDS false
#endif
typedef union { /* job_details_t */
	AT(96, uint16_t cpus_per_task);
	MOVING(uint32_t, min_cpus);
	MOVING(uint64_t, pn_min_memory);
	MOVING(bitmap *, req_node_bitmap);
	MOVING(uint8_t, whole_node);
} job_details;
typedef union { /* job_array_struct_t */
	uint32_t task_cnt;
	AT(28, uint32_t max_run_tasks);
	AT(32, uint32_t tot_run_tasks);
} job_array;
typedef union association association;
typedef union { /* slurmdb_assoc_usage_t */
	AT(72, association *parent_assoc_ptr);
	AT(168, uint32_t used_jobs);
} association_use;
union association { /* slurmdb_assoc_rec_t */
	AT(64, uint32_t grp_jobs);
	MOVING(uint32_t, max_jobs);
	MOVING(association_use *, usage);
};
typedef union { /* slurmdb_qos_rec_t */
	AT(32, uint32_t grp_jobs);
	AT(104, uint32_t max_jobs_pa);
	AT(108, uint32_t max_jobs_pu);
} qos;
typedef union { /* part_record_t */
	AT(88, double *billing_weights);
} partition;
typedef union { /* job_record_t */
	MOVING(job_array *, array_recs);
	MOVING(association *, assoc_ptr);
	MOVING(uint64_t, bit_flags);
	MOVING(job_details *, details);
	MOVING(void *, gres_list_req);
	MOVING(void *, job_resrcs);
	MOVING(char *, licenses);
	MOVING(partition *, part_ptr);
	MOVING(uint32_t, total_cpus);
	MOVING(uint64_t *, tres_req_cnt);
} job_record;
typedef union { /* gres_job_state_t */
	AT(24, uint64_t gres_per_job);
	AT(32, uint64_t gres_per_node);
	AT(48, uint64_t gres_per_task);
} gres_counts;
typedef union { /* gres_state_t */
	AT(8, gres_counts *gres_data);
	AT(16, char *gres_name);
} gres_request;
typedef struct { uint16_t cpus, gpus; } node_room; /* How avail_res_t begins. */
typedef union { /* topology_eval_t */
	AT(16, node_room **avail_res_array);
	AT(48, job_record *job_ptr);
	AT(56, uint32_t max_nodes);
	AT(72, uint32_t min_nodes);
} evaluation;
enum { RUN_NOW = 0, WHOLE_NODE_REQUIRED = 1, ENFORCE_LIMITS = 1 << 1, SPREAD_JOB = 1 << 8 };
enum { TRES_CPU, TRES_MEMORY, TRES_NODE = 3, TRES_BILLING };
static const uint64_t MEM_PER_CPU = 1ull << 63;
static const uint32_t NO_VAL = 0xfffffffe, NO_LIMIT = 0xffffffff;

/* Weak, so that a slurmctld which lacks one still starts. */
#define IMPORTS(X) \
	X(controller, slurmctld_config, ) \
	X(volatile time_t, last_node_update, ) \
	X(volatile time_t, last_job_update, ) \
	X(bitmap *, booting_node_bitmap, ) \
	X(bitmap *, idle_node_bitmap, ) \
	X(bitmap *, power_down_node_bitmap, ) \
	X(bitmap *, up_node_bitmap, ) \
	X(uint16_t, accounting_enforce, ) \
	X(uint32_t, max_powered_nodes, ) \
	X(void *, acct_db_conn, ) \
	X(int, assoc_mgr_get_admin_level, (void *, uint32_t)) \
	X(int, slurmctld_tres_cnt, ) \
	X(void, assoc_mgr_lock, (accounting_locks *)) \
	X(void, assoc_mgr_unlock, (accounting_locks *)) \
	X(double, assoc_mgr_tres_weighted, (uint64_t *, double *, uint16_t flags, bool is_locked)) \
	X(bool, acct_policy_job_runnable_post_select, (job_record *, uint64_t *, bool is_locked)) \
	X(void, acct_policy_set_qos_order, (job_record *, qos **, qos **)) \
	X(void, gres_stepmgr_set_job_tres_cnt, (void *, uint32_t nodes, uint64_t *, bool is_locked)) \
	X(uint64_t, job_get_tres_mem, \
	  (void *, uint64_t, uint32_t, uint32_t, partition *, void *, bool, uint16_t, uint32_t)) \
	X(int, dump_assoc_mgr_state, (void)) \
	X(void, lock_slurmctld, (locks)) \
	X(void, unlock_slurmctld, (locks)) \
	X(void, server_thread_incr, (void)) \
	X(void, server_thread_decr, (void)) \
	X(void, job_time_limit, (void)) \
	X(void, schedule_job_save, (void)) \
	X(void, schedule_node_save, (void)) \
	X(uint32_t, get_next_job_id, (bool only_look)) \
	X(void, ping_begin, (void)) \
	X(bool, is_ping_done, (void)) \
	X(void, agent_queue_request, (request *)) \
	X(void *, bitmap2hostlist, (bitmap *)) \
	X(int, node_name2bitmap, (char *, bool, bitmap **, void *)) \
	X(int, list_for_each, (void *, int (*)(void *, void *), void *)) \
	X(void *, slurm_xcalloc, (size_t, size_t, bool, bool, const char *, int, const char *)) \
	X(char *, slurm_xstrdup, (const char *)) \
	X(void, slurm_error, (const char *, ...)) \
	X(bitmap *, bit_alloc, (int64_t)) \
	X(bitmap *, bit_copy, (bitmap *)) \
	X(void, slurm_bit_free, (bitmap **)) \
	X(int64_t, bit_size, (bitmap *)) \
	X(void, bit_set, (bitmap *, int64_t)) \
	X(void, bit_clear, (bitmap *, int64_t)) \
	X(int, slurm_bit_test, (bitmap *, int64_t)) \
	X(int, bit_set_count, (bitmap *)) \
	X(int, bit_overlap_any, (bitmap *, bitmap *)) \
	X(void, bit_copybits, (bitmap *to, bitmap *from)) \
	X(void, bit_and, (bitmap *, bitmap *)) \
	X(void, bit_or, (bitmap *, bitmap *)) \
	X(void, bit_and_not, (bitmap *, bitmap *)) \
	X(int, bit_super_set, (bitmap *part, bitmap *whole)) \
	X(int64_t, bit_ffs_from_bit, (bitmap *, int64_t))
#define DECLARE(type, name, parameters) extern __attribute__((weak)) type name parameters;
#define IS_THERE(type, name, parameters) &name &&
IMPORTS(DECLARE)

#define FOR_EACH_NODE(node, nodes) \
	for (int64_t node = 0; (node = bit_ffs_from_bit(nodes, node)) >= 0; node++)

static double seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static void replace(bitmap **old, bitmap *new)
{
	if (*old)
		slurm_bit_free(old);
	*old = new;
}
