#!/usr/bin/env bash
# From the public region series to the report: run.sh FOLDER [vga-fmri options]
# SERIES names a folder that holds the .npz files already.
set -euo pipefail
download=$1/HBM-Wake-Sleep-Network-Reorg study=$1/ds003768-regions
shift

if [ -z "${SERIES:-}" ] && [ ! -d "$download" ]; then
  git clone --quiet https://github.com/aryashah2k/HBM-Wake-Sleep-Network-Reorg.git "$download"
  git -C "$download" checkout --quiet 9124e43
fi
if [ ! -f "$study/runs.tsv" ]; then
  python "$(dirname "$0")/convert.py" "${SERIES:-$download/results/timeseries}" "$study"
fi
vga-fmri "$study" "$study-vga" all --runs "$study/runs.tsv" "$@"
