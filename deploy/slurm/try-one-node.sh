#!/usr/bin/env bash
# Starts a real one-node Slurm, runs an experiment on it, cancels the job midway, and checks that the tables
# equal a local run's. Needs root, `seqgrid` with its `cluster` extra, and Debian's slurm-wlm and iproute2.
set -euo pipefail
if [ "${1:-}" != inside ]; then
    # In namespaces of its own, loopback is the only network and every daemon ends with the script.
    exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" inside
fi
ip link set lo up
# Slurm's name lookups want one address besides 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
cd "$home"
chmod 755 .

export SLURM_CONF=$home/slurm.conf
cat >slurm.conf <<END
ClusterName=trial
SlurmctldHost=localhost
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$home/munge.socket
SlurmUser=root
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
NodeName=localhost CPUs=2 RealMemory=8000
PartitionName=all Nodes=ALL Default=YES
END
mkdir state spool
mungekey --create --keyfile munge.key
munged --force --key-file munge.key --socket "$home/munge.socket" --pid-file munged.pid --log-file munged.log \
    --seed-file munged.seed
slurmctld
slurmd
timeout 60 sh -c 'until sinfo -h -o %T | grep -qx idle; do sleep 1; done'

cat >cluster.toml <<END
kind = "slurm"
cores = 2
memory = "6GB"
walltime = "00:20:00"
interface = "lo"
END
cat >experiment.toml <<END
data = { path = "builtin:splice" }
split = { repeats = 8 }
model = [{ kind = "rbf-svm", C = [1, 4], gamma = [0.005, 0.01] }, { kind = "rank-svm" }]
END

seqgrid run experiment.toml --out slurm --cluster cluster.toml >/dev/null &
run=$!
until [ "$(ls slurm/results 2>/dev/null | wc -l)" -ge 8 ]; do
    kill -0 $run
    sleep 0.1
done
scancel --name seqgrid
echo "Cancelled the job with $(ls slurm/results | wc -l) results stored."
wait $run
jobs=$(ls slurm/logs/*.err | wc -l)
echo "The run took $jobs jobs, and stored $(ls slurm/results | wc -l) results."
[ "$jobs" -ge 2 ]

seqgrid run experiment.toml --out local >/dev/null
cmp <(seqgrid table slurm --format tsv) <(seqgrid table local --format tsv)
echo "Its tables equal a local run's."

seqgrid run experiment.toml --out stopped --cluster cluster.toml >/dev/null &
run=$!
timeout 120 sh -c 'until squeue -h -t running | grep -q .; do sleep 0.2; done'
kill -TERM $run
wait $run || [ $? = 130 ]
[ -z "$(squeue -h -t pending,running)" ]
[ -z "$(find . -name '.seqgrid-keys-*')" ]
echo "SIGTERM left no job and no key behind."
