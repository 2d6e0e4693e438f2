# The tools that make test needs, for a machine that lacks them or a user who is not root.
FROM mambaorg/micromamba:2.3.3-debian12-slim AS micromamba

FROM debian:13-slim
# apt's lists stay, since they tell the runner which mirror to use.
RUN apt-get update && \
    DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends chromium docker.io mmdebstrap && \
    apt-get clean
COPY --from=micromamba /bin/micromamba /usr/local/bin/
