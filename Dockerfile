# One agent in a container. docs/guides/docker.md says how to run it, and `make test-docker`
# carries out these steps without Docker.
FROM debian:trixie-slim

# bubblewrap is the sandbox, git is for skills and projects, and curl is for the health check.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        bubblewrap ca-certificates curl git python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/*

# Extras of the package, with commas between them, such as "mail,slack".
ARG EXTRAS=""
COPY pyproject.toml README.md LICENSE /tmp/wakeful/
COPY src /tmp/wakeful/src
COPY docs /tmp/wakeful/docs
RUN python3 -m venv /opt/wakeful \
    && /opt/wakeful/bin/pip install --no-cache-dir "/tmp/wakeful${EXTRAS:+[$EXTRAS]}" \
    && rm -rf /tmp/wakeful

# A new named volume takes its owner and mode from this folder.
RUN useradd --uid 1000 --create-home wakeful \
    && install -d -o wakeful -g wakeful -m 700 /data

# A published port does not lead to the container's loopback, so the daemon listens everywhere.
ENV PATH="/opt/wakeful/bin:$PATH" WAKEFUL_HOME=/data WAKEFUL_HOST=0.0.0.0 LANG=C.UTF-8
USER wakeful
WORKDIR /home/wakeful
VOLUME /data
EXPOSE 7717

HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["curl", "--fail", "--silent", "--show-error", "--noproxy", "*", "http://127.0.0.1:7717/healthz"]

# tini passes signals on, and reaps the processes that commands leave behind.
ENTRYPOINT ["tini", "--", "wakeful"]
CMD ["run"]
