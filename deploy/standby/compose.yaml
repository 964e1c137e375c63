# Adds a second process, three NATS servers and a load balancer to deploy/compose.yaml, from whose folder these paths
# start: docker compose -f deploy/compose.yaml -f deploy/standby/compose.yaml up -d --build

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

# Whoever reaches NATS can read and change the world, so it has no port and a network of its own.
x-nats: &nats
  <<: *confined
  image: nats:2.11.8-alpine
  command:
    - --config=/etc/nats/nats.conf
    - --cluster=nats://0.0.0.0:6222
    - --routes=nats://nats-1:6222,nats://nats-2:6222,nats://nats-3:6222
  networks: [cluster]
  read_only: true

x-standby: &standby
  GREENROOM_CLUSTER__URL: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
  GREENROOM_CLUSTER__STANDBY: "true"

# The image's own check asks /readyz, which a follower fails.
x-health: &health
  test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:7878/healthz"]

services:
  nats-1:
    <<: *nats
    environment: { SERVER_NAME: nats-1 }
    volumes: ["./standby/nats.conf:/etc/nats/nats.conf:ro", "nats-1:/data"]

  nats-2:
    <<: *nats
    environment: { SERVER_NAME: nats-2 }
    volumes: ["./standby/nats.conf:/etc/nats/nats.conf:ro", "nats-2:/data"]

  nats-3:
    <<: *nats
    environment: { SERVER_NAME: nats-3 }
    volumes: ["./standby/nats.conf:/etc/nats/nats.conf:ro", "nats-3:/data"]

  greenroom:
    environment:
      <<: *standby
      GREENROOM_CLUSTER__PUBLIC_URL: http://127.0.0.1:${GREENROOM_PORT:-7878}
    healthcheck: *health
    networks: [default, cluster]

  twin:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/container/Dockerfile
    command: [serve, /world, --data, /var/lib/greenroom/data]
    environment:
      <<: *standby
      GREENROOM_CLUSTER__PUBLIC_URL: http://127.0.0.1:${TWIN_PORT:-7879}
      GREENROOM_SERVER__ADMIN_TOKEN_FILE: /secrets/admin-token
    depends_on:
      token:
        condition: service_completed_successfully
    healthcheck: *health
    networks: [default, cluster]
    ports:
      - 127.0.0.1:${TWIN_PORT:-7879}:7878
    read_only: true
    stop_grace_period: 5m
    ulimits:
      nofile: 65536
    volumes:
      - ${GREENROOM_WORLD:-../scripts}:/world:ro
      - secrets:/secrets:ro
      - twin:/var/lib/greenroom

  balancer:
    <<: *confined
    image: haproxy:3.2-alpine
    ports:
      - 127.0.0.1:${BALANCER_PORT:-7880}:7880
    read_only: true
    ulimits:
      nofile: 65536
    volumes:
      - ./standby/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro

  prometheus:
    command:
      - --config.file=/etc/prometheus/standby.yml
      - --storage.tsdb.path=/prometheus
      - --web.user-assets=/etc/prometheus/assets
      - --web.external-url=http://127.0.0.1:${PROMETHEUS_PORT:-9090}

networks:
  cluster:
    internal: true

volumes:
  nats-1:
  nats-2:
  nats-3:
  twin:
