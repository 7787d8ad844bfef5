# Gives each train replica a GPU of its own:
#   docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up --build --scale train=8
# Every replica sees all the GPUs, and takes the first whose lock file is free. The others work on the CPU.
services:
  train:
    build: {target: cuda, args: {CUDA_BUILD: "${EQUIPROG_CUDA_BUILD:-}"}}
    environment:
      EQUIPROG_GPU_LOCKS: /gpu-locks
    volumes: ["gpu-locks:/gpu-locks"]
    deploy:
      # With one GPU, the second trains the trees meanwhile.
      replicas: 2
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

volumes:
  gpu-locks:
