# aforo in front of a sample application, with its counters in Valkey.
# Start it with "docker compose up --build", and open http://localhost:8080.
name: aforo

services:
  aforo:
    build: ../..
    ports: ["8080:8080"]
    environment:
      AFORO_UPSTREAM: http://app:80
      AFORO_STORE: redis://valkey:6379
    volumes:
      # The folder, not the file: a mounted file misses an editor's rename.
      - ./policy:/etc/aforo:ro
      - state:/var/lib/aforo
    networks: [default, store]
    depends_on:
      valkey: {condition: service_healthy}
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 40s
    restart: unless-stopped

  # Put your application here. Publish no port for it, or clients can go around aforo.
  app:
    image: traefik/whoami:v1.11
    restart: unless-stopped

  valkey:
    image: valkey/valkey:8-alpine
    command: [valkey-server, --appendonly, "yes", --maxmemory, 256mb, --maxmemory-policy, noeviction]
    volumes: ["counters:/data"]
    networks: [store]
    healthcheck: {test: [CMD, valkey-cli, ping], interval: 2s}
    restart: unless-stopped

networks:
  store: {internal: true}

volumes:
  state:
  counters:
