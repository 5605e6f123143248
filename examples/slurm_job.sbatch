#!/bin/bash
#SBATCH --job-name=feedshim-example
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=00:10:00

# Submit from the repository's root, on a file system that all nodes share, with feedshim and
# PyTorch on PATH:  sbatch examples/slurm_job.sbatch
# Untried on a cluster: adjust the lines above to yours.
#
# Every rank on every node keeps its report current under reports/JOB_ID. The merged report ends
# the job's output; if Slurm kills the job first, `feedshim report reports/JOB_ID` prints it.
set -euo pipefail

first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

exec feedshim run --keep "reports/$SLURM_JOB_ID" -- \
    srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    torchrun --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node gpu \
    --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" --rdzv-endpoint "$first_node:29500" \
    examples/torchrun_job.py --backend nccl "$@"
