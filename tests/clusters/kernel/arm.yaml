name: lab
region: us-east-1
users:
  alice: {uid: 2001}
queues:
  arm:
    pools:
      p: {instance_types: c7g.large, max: 1, image: ami-0123456789abcdef0}
