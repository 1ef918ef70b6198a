# A fleet on one Docker host: PostgreSQL, Temporal, and three workers that share one home.
#
#   cd deploy
#   (umask 077; echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env)    # only once
#   docker compose up --build --detach
#   docker compose exec worker-1 wakeful init
#   docker compose exec worker-1 wakeful chat
name: wakeful-fleet

x-worker: &worker
  # The service `settings` builds this image.
  image: wakeful-fleet
  pull_policy: never
  command: [worker]
  restart: unless-stopped
  stop_grace_period: 20s
  environment:
    # The password is part of a URL here, so it must have only letters and digits.
    DATABASE_URL: postgresql://wakeful:${POSTGRES_PASSWORD:?put it in deploy/.env}@postgres/wakeful
  volumes:
    - home:/data
  # The sandbox needs these. Without them, each shell command of an agent needs approval.
  security_opt:
    - seccomp=unconfined
    - apparmor=unconfined
    - systempaths=unconfined
  depends_on:
    settings: {condition: service_completed_successfully}
    postgres: {condition: service_healthy}
    temporal: {condition: service_healthy}

services:
  postgres:
    image: postgres:18.6
    restart: unless-stopped
    environment:
      POSTGRES_USER: wakeful
      POSTGRES_DB: wakeful
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env}
    volumes:
      # From version 18 on, the image keeps its data in 18/docker below this folder.
      - postgres:/var/lib/postgresql
    healthcheck:
      # While the image makes the database, a temporary server answers, but not over TCP.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=wakeful]
      interval: 5s
      start_period: 60s

  # This is Temporal's development server, with its state in a file. It asks for no key, so its
  # port is not published. For production, point [fleet] at a cluster or at Temporal Cloud.
  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    command:
      - server
      - start-dev
      - --headless
      - --ip=0.0.0.0
      - --db-filename=/home/temporal/temporal.db
      - --sqlite-pragma=journal_mode=WAL
      - --log-level=error
    volumes:
      # The image's user owns this folder, and could not write to a volume elsewhere.
      - temporal:/home/temporal
    healthcheck:
      test: [CMD, temporal, operator, cluster, health, --address=127.0.0.1:7233]
      interval: 10s
      start_period: 60s

  # Gives a new home the settings of a fleet, and ends. It leaves existing settings alone.
  settings:
    image: wakeful-fleet
    pull_policy: build
    build:
      context: ..
      args: {EXTRAS: fleet}
    entrypoint: [sh, -c]
    command:
      - |
        test -e /data/wakeful.toml || cat > /data/wakeful.toml <<END
        [store]
        url_env = "DATABASE_URL"

        [fleet]
        temporal = "temporal:7233"
        END
    network_mode: none
    volumes:
      - home:/data

  # A worker's name is its host name and port. Each keeps port 7717, which the health check asks.
  worker-1:
    <<: *worker
    hostname: worker-1
    ports: ["127.0.0.1:7717:7717"]
  worker-2:
    <<: *worker
    hostname: worker-2
    ports: ["127.0.0.1:7718:7717"]
  worker-3:
    <<: *worker
    hostname: worker-3
    ports: ["127.0.0.1:7719:7717"]

volumes:
  home:
  postgres:
  temporal:
