#!/bin/bash
# check-image.sh IMAGE CHIP [OPTION...]
# Check an image in CI, on a runner of any architecture and without an NPU. Nothing in the image is run.
set -euo pipefail
image=${1:?the image to check}
chip=${2:?the chip that it is for, such as 910B3}
shift 2

container=$(docker create -- "$image" true)
root=$(mktemp -d)
trap 'docker rm "$container" >/dev/null; chmod -R u+rwX "$root"; rm -rf "$root"' EXIT
docker export "$container" | tar -x -C "$root" --anchored --exclude=dev --no-same-owner

# The report for the CI system comes first; the table for the log then decides the exit code.
npucheck check --root "$root" --with "chip=$chip" "$@" --format junit -o npucheck.xml || true
npucheck check --root "$root" --with "chip=$chip" "$@"
