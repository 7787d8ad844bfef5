#!/bin/sh
# Adds train workers to a running stack, one for each task of the array. See docs/deployment.md.
#   sbatch --array=1-32 deploy/workers.sbatch ~/equiprog/.venv
#   sbatch --array=1-2 --gpus=1 --mem=16G deploy/workers.sbatch equiprog.sif
#SBATCH --job-name=equiprog-train
#SBATCH --cpus-per-task=1
#SBATCH --mem=4G
#SBATCH --time=8:00:00
#SBATCH --requeue
set -eu
install=${1:?give a virtual environment or an Apptainer image}
idle_seconds=${2:-120}

# A task that asked for no GPU must not take another's.
export CUDA_VISIBLE_DEVICES="${CUDA_VISIBLE_DEVICES-}" OMP_NUM_THREADS=1
if [ -d "$install" ]; then
  exec "$install/bin/equiprog" serve train --exit-when-idle "$idle_seconds"
fi
# The image's own cache of compiled code is read-only here.
export NUMBA_CACHE_DIR="${NUMBA_CACHE_DIR:-$HOME/.cache/numba}"
exec apptainer exec ${CUDA_VISIBLE_DEVICES:+--nv} "$install" equiprog serve train --exit-when-idle "$idle_seconds"
