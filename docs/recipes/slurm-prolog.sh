#!/bin/sh
# slurm.conf: Prolog=/etc/slurm/slurm-prolog.sh
# Any exit code but 0 drains the node and requeues the job.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# The deadline is within Slurm's MessageTimeout of 10 s.
line=$(npucheck-node --timeout 8)
status=$?
[ "$status" -eq 0 ] || logger -t npucheck -- "job ${SLURM_JOB_ID:-?}: $line"
[ "$status" -ne 1 ]
