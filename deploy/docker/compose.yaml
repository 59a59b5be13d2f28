# docs/clusters.md has the commands. No port is published.
name: seqgrid

x-seqgrid: &seqgrid
  image: seqgrid
  pull_policy: never
  init: true
  user: ${OWNER:?set OWNER to your user and group ids, as 1000:1000}
  volumes:
    - keys:/keys
    - type: bind
      source: ${WORK:?set WORK to the folder with your experiment and data}
      target: /work

services:
  keys:
    <<: *seqgrid
    command: [make-keys.sh, /keys]

  scheduler:
    <<: *seqgrid
    command: [dask, scheduler, --protocol, tls, --port, "8786", --dashboard-address, "127.0.0.1:8787"]
    depends_on:
      keys:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8787/health')"]
      interval: 5s
      retries: 12

  worker:
    <<: *seqgrid
    command:
      - dask
      - worker
      - tls://scheduler:8786
      - --nthreads=1
      - --memory-limit=${MEMORY:-4GB}
      - --no-dashboard
      - --dashboard-address=127.0.0.1:0
    deploy:
      replicas: ${WORKERS:-2}
    depends_on:
      scheduler:
        condition: service_healthy

  run:
    <<: *seqgrid
    entrypoint: [seqgrid, run, --scheduler, "tls://scheduler:8786"]
    command: [experiment.toml, --out, run]
    depends_on: [worker]

volumes:
  keys:
