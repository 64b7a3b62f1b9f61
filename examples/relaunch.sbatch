#!/bin/bash
# Outlives both the job's memory and its time limit: sbatch examples/relaunch.sbatch python train.py
#SBATCH --mem=32G
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

leakfree run --relaunch --max-memory "$((SLURM_MEM_PER_NODE * 9 / 10))m" -- "$@" &
# Five minutes before the time is up, have the program save, and queue the job again.
trap 'kill -TERM $!; wait $!; scontrol requeue "$SLURM_JOB_ID"' USR1
wait $!
