# Adds NATS and the harbour to deploy/compose.yaml, from whose folder these paths start:
# docker compose -f deploy/compose.yaml -f deploy/regions/compose.yaml up -d --build

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  # Whoever reaches it can run code in both worlds, so it has no port and a network of its own.
  nats:
    <<: *confined
    image: nats:2.11.8-alpine
    command: [--jetstream, --store_dir, /data]
    networks: [cluster]
    read_only: true
    volumes:
      - nats:/data

  # The village. A world starts without NATS, and joins when it is there.
  greenroom:
    environment:
      GREENROOM_CLUSTER__URL: nats://nats:4222
    networks: [default, cluster]

  harbour:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/container/Dockerfile
    command: [serve, /world, --data, /var/lib/greenroom/data]
    environment:
      GREENROOM_SERVER__ADMIN_TOKEN_FILE: /secrets/admin-token
      GREENROOM_CLUSTER__URL: nats://nats:4222
      GREENROOM_WORLD__NAME: harbour
      GREENROOM_WORLD__MAP: maps/harbour.tmx
    depends_on:
      token:
        condition: service_completed_successfully
    networks: [default, cluster]
    ports:
      - 127.0.0.1:${HARBOUR_PORT:-7879}:7878
    read_only: true
    stop_grace_period: 5m
    ulimits:
      nofile: 65536
    volumes:
      - ${GREENROOM_WORLD:-../scripts}:/world:ro
      - secrets:/secrets:ro
      - harbour:/var/lib/greenroom

  prometheus:
    command:
      - --config.file=/etc/prometheus/regions.yml
      - --storage.tsdb.path=/prometheus
      - --web.user-assets=/etc/prometheus/assets
      - --web.external-url=http://127.0.0.1:${PROMETHEUS_PORT:-9090}

networks:
  cluster:
    internal: true

volumes:
  harbour:
  nats:
