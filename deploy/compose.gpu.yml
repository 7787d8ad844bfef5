# Gives each train replica a GPU of its own:
#   docker compose -f docker-compose.yml -f deploy/compose.gpu.yml up --scale train=2
# Every replica sees all the GPUs, and takes the first whose lock file is free.
services:
  train:
    build: {target: cuda}
    environment:
      EQUIPROG_GPU_LOCKS: /gpu-locks
    volumes: ["gpu-locks:/gpu-locks"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

volumes:
  gpu-locks:
