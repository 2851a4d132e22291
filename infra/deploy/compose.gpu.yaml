# Gives gpu-worker a card. It is a file apart because Docker refuses to start the service on a host with none.
services:
  gpu-worker:
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
