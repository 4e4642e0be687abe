# Tests share this cluster. Each queue has types of its own, so that a fault stays with its test.
name: my-hpc
region: us-east-1
tags: {cost_center: 00000122}
groups:
  design: {gid: 3001}
users:
  alice: {uid: 2001, groups: [design]}
  bob: {uid: 2002, sudo: true}
storage:
  projects: {type: efs, mount: /data/projects}
health: {capacity_hold: 20s, boot_failures: 2, keep_failed: 10m, controller_loss: 40s}
slurm:
  settings: {MaxTasksPerNode: 500, MailDomain: "a#b MaxJobCount=7"}
  preemption: requeue
  licenses:
    vcs: {count: 1, server: licenses.example.com, port: 27000}
queues:
  compute:
    idle_timeout: 2s
    pools:
      small: {instance_types: [c7i.large, c6i.large], max: 10}
  wide:
    idle_timeout: 2s
    pools:
      eight: {instance_types: c7i.2xlarge, max: 3}
  failover:
    idle_timeout: 2s
    pools:
      small: {instance_types: m7i.large, max: 3}
      large: {instance_types: m7i.xlarge, max: 2, features: roomy}
  lone:
    idle_timeout: 2s
    pools:
      small: {instance_types: r7i.large, max: 4}
  spot:
    idle_timeout: 2s
    spot_signal: USR1
    pools:
      cheap: {instance_types: m6a.large, max: 2, markets: [spot, on-demand], zones: us-east-1b}
  steady:
    pools:
      desk: {instance_types: r6i.large, min: 1, max: 1}
  urgent: {nodes_from: steady, priority: 10, slurm: {MaxTime: 12:00:00}}
  sleepy:
    idle_timeout: 2s
    on_idle: stop
    pools:
      desk: {instance_types: m5.large, max: 2}
  flaky:
    boot_timeout: 20s
    pools:
      old: {instance_types: c5.large, max: 2}
  tight:
    idle_timeout: 2s
    pools:
      arm:
        instance_types: c7g.large
        image: ami-0123456789abcdef0  # The controllers build no Slurm for arm64.
        markets: [reserved, on-demand]
        placement_group: true
        launch_overrides: {Monitoring: {Enabled: true}}
