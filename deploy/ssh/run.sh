#!/usr/bin/env bash
# Runs an experiment on hosts that you reach by SSH. They must see this folder, and this `dask` command, at
# the same paths. The scheduler listens at SCHEDULER_HOST, by default this machine's name.
set -euo pipefail
if [ $# -lt 3 ]; then
    echo "usage: run.sh EXPERIMENT OUT HOST..." >&2
    exit 2
fi
experiment=$1 out=$2
shift 2
dask=$(command -v dask)

keys=$(mktemp -d "$PWD/.seqgrid-keys-XXXXXX")
# Workers have a terminal (-tt), so they end when their `ssh` does.
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$keys"' EXIT
"$(dirname "$0")/../make-keys.sh" "$keys"
tls=(--tls-ca-file "$keys/cert.pem" --tls-cert "$keys/cert.pem" --tls-key "$keys/key.pem")
common=("${tls[@]}" --protocol tls --scheduler-file "$keys/scheduler.json" --dashboard-address 127.0.0.1:0)

export DASK_LOGGING__DISTRIBUTED=error
"$dask" scheduler "${common[@]}" --host "${SCHEDULER_HOST:-$(hostname)}" --port 0 &
until [ -s "$keys/scheduler.json" ]; do
    kill -0 $!
    sleep 0.2
done

worker=(env DASK_LOGGING__DISTRIBUTED=error "$dask" worker "${common[@]}" --no-dashboard --death-timeout 60)
for host in "$@"; do
    ssh -n -tt -- "$host" "${worker[*]@Q} --nthreads 1 --nworkers ${WORKERS:-\$(nproc)}" &
done

seqgrid run "$experiment" --out "$out" --scheduler "$keys/scheduler.json" "${tls[@]}"
