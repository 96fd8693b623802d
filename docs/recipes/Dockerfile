# docker build --build-arg BASE=YOUR_CANN_IMAGE -t trainer .
ARG BASE
FROM ${BASE}

COPY npucheck.pyz /usr/local/bin/npucheck
COPY train.py .

# No ENTRYPOINT here: the base image's own sources set_env.sh, and then starts CMD.
CMD ["npucheck", "exec", "--", "python3", "train.py"]

# A health check bypasses the entrypoint, so it judges only the chips. Docker reserves exit code 2.
HEALTHCHECK --interval=60s --timeout=30s CMD NPUCHECK_CONFIG=/dev/null npucheck check --scope node --format line --timeout 20 || exit 1
