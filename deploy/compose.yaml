# greenroom, Prometheus and Grafana, on this machine's loopback: docker compose -f deploy/compose.yaml up -d --build

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  # Makes a random admin token, once.
  token:
    image: busybox:1.37-musl
    command:
      - sh
      - -euc
      - |
        cd /secrets
        test -s admin-token && exit
        umask 077
        od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >new
        echo >>new
        chown 65532:65532 new
        mv new admin-token
    network_mode: none
    volumes:
      - secrets:/secrets

  greenroom:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/container/Dockerfile
    command: [serve, /world, --data, /var/lib/greenroom/data]
    environment:
      GREENROOM_SERVER__ADMIN_TOKEN_FILE: /secrets/admin-token
    depends_on:
      token:
        condition: service_completed_successfully
    ports:
      - 127.0.0.1:${GREENROOM_PORT:-7878}:7878
    read_only: true
    # A stop waits for its checkpoint.
    stop_grace_period: 5m
    ulimits:
      nofile: 65536
    volumes:
      - ${GREENROOM_WORLD:-../scripts}:/world:ro
      - secrets:/secrets:ro
      - state:/var/lib/greenroom

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    # The last two flags are for the alerts' links to the runbook.
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.user-assets=/etc/prometheus/assets
      - --web.external-url=http://127.0.0.1:${PROMETHEUS_PORT:-9090}
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.1
    environment:
      # There is no account, and so no default password. Whoever reaches the port may look, and may change nothing.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/service.json
    depends_on: [prometheus]
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro

volumes:
  prometheus:
  secrets:
  state:
