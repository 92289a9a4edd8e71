# A region that has only limiters and their Redis. Its rules come over NATS from the control plane of another.
operator: {enabled: false}
control: {enabled: false}

nats:
  external: {secret: weir-nats}

limiter:
  settings: {region: us}
