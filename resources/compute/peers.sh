#!/bin/bash
# Prolog: lists a job's nodes in /etc/hosts, so that it needs no DNS, and drops those of jobs that
# are over. An Epilog for that would keep the node COMPLETING, and Slurm would start another for
# the user's next job. Any exit code but 0 would drain the node.
export PATH=/usr/bin:/bin
mark="# slurmtide job"

# A user whom a deploy has just added cannot wait for the node's timer.
getent passwd "$SLURM_JOB_UID" >/dev/null || timeout 20 systemctl start slurmtide-refresh

{
  flock --wait 10 9
  listed=$(sed -n "s/.* $mark //p" /etc/hosts | sort -u)
  if [ -n "$listed" ] && others=$(timeout 10 squeue --all --noheader --nodelist="$SLURMD_NODENAME" --format=%A); then
    for job in $listed; do
      if [ "$job" = "$SLURM_JOB_ID" ] || ! grep -qx "$job" <<<"$others"; then
        sed -i "/ $mark $job\$/d" /etc/hosts
      fi
    done
  fi
  if [[ $SLURM_JOB_NODELIST == *[,[]* ]]; then
    timeout 10 scontrol getaddrs "$SLURM_JOB_NODELIST" |
      sed -En "s/^([a-z0-9-]+): ([0-9.]+):[0-9]+$/\2 \1 $mark $SLURM_JOB_ID/p" >>/etc/hosts
  fi
} 9>/run/slurmtide/hosts.lock
exit 0
