# docker compose up                    the proxy, Prometheus, Alertmanager and Grafana
# docker compose --profile demo up     plus made-up traffic, which needs no key
# docker compose --profile fleet up    plus two replicas on Redis, behind nginx
# See docs/containers.md.
name: cachelatch

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-cachelatch: &cachelatch
  <<: *service
  build: .
  init: true
  read_only: true
  cap_drop: [ALL]

x-proxy: &proxy
  <<: *cachelatch
  # CACHELATCH_* settings, one a line.
  env_file:
    - { path: cachelatch.env, required: false }
  # Just over --drain-timeout, so that streams can finish after SIGTERM.
  stop_grace_period: 610s

x-replica: &replica
  <<: *proxy
  profiles: [fleet]
  command: [serve, --redis, "redis://redis:6379"]
  networks: [default, store]
  depends_on:
    redis: { condition: service_healthy }

x-demo: &demo
  <<: *cachelatch
  profiles: [demo]
  networks: [demo]

services:
  proxy:
    <<: *proxy
    ports: ["127.0.0.1:8484:8484", "127.0.0.1:9484:9484"]

  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=35d
      - --web.external-url=http://localhost:9090
    volumes: ["./config/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    networks: [default, demo]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://localhost:9093
    volumes: ["./config/alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    <<: *service
    image: grafana/grafana:12.2.0
    environment:
      # Anyone who reaches the port may look, and nobody may sign in, so there is no default password to change.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/cost.json
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

  emulator:
    <<: *demo
    command: [emulate, --host, 0.0.0.0, --port, "8485"]
    healthcheck: { disable: true }
    networks:
      demo:
        # Tells Prometheus that the profile is up: see config/prometheus/prometheus.yml.
        aliases: [demo-proxy.scrape.internal]

  # The demo has a proxy of its own, which reads no cachelatch.env and has no route out.
  demo-proxy:
    <<: *demo
    command: [serve, --upstream, "http://emulator:8485", --keep-alive]
    depends_on: [emulator]

  demo-traffic:
    <<: *demo
    command: [demo, --target, "http://demo-proxy:8484"]
    healthcheck: { disable: true }
    depends_on:
      demo-proxy: { condition: service_healthy }

  redis:
    <<: *service
    profiles: [fleet]
    image: redis:8.2-alpine
    # Every record expires, and losing one costs at most a cache write.
    command: [redis-server, --maxmemory, 512mb, --maxmemory-policy, volatile-lru]
    healthcheck: { test: [CMD, redis-cli, ping], interval: 5s }
    volumes: ["redis:/data"]
    networks: [store]

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:9485:9484"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:9486:9484"]

  nginx:
    <<: *service
    profiles: [fleet]
    image: nginx:1.28-alpine
    volumes: ["./config/nginx/cachelatch.conf:/etc/nginx/conf.d/default.conf:ro"]
    networks:
      default:
        aliases: [replica-1.scrape.internal, replica-2.scrape.internal]
    ports: ["127.0.0.1:8480:8480"]
    stop_grace_period: 610s
    # nginx looks up the replicas' addresses once, so it restarts when compose replaces one.
    depends_on:
      replica-1: { condition: service_healthy, restart: true }
      replica-2: { condition: service_healthy, restart: true }

networks:
  demo: { internal: true }
  store: { internal: true }

volumes:
  prometheus:
  alertmanager:
  redis:
