name: lab
region: us-east-1
slurm: {version: "24.11"}
controllers: {count: 2}
login: {count: 1}
users:
  alice: {uid: 2001}
accounting:
  accounts:
    chips: {users: [alice]}
queues:
  compute:
    pools:
      small: {instance_types: c7i.large, max: 4}
