distributed:
  comm:
    require-encryption: true
    tls:
      ca-file: /keys/cert.pem
      scheduler: &keys
        cert: /keys/cert.pem
        key: /keys/key.pem
      worker: *keys
      client: *keys
  worker:
    # Workers hold no data, so there is nothing to spill, and a paused one would never resume.
    memory:
      target: false
      spill: false
      pause: false
