#!/usr/bin/env bash
# From the download to the maps: openneuro.sh ds003768|ds003574 FOLDER [vga-fmri options]
set -euo pipefail
dataset=$1 data=$2/$1 results=$2/$1-vga
settings=$(dirname "$0")/$dataset/settings.toml
shift 2

[ -d "$data" ] || datalad clone "https://github.com/OpenNeuroDatasets/$dataset.git" "$data"
if [ -d "$data/.datalad" ]; then
  # The labels, the anatomy and the scored runs; the EEG is not needed.
  (cd "$data" && shopt -s nullglob && datalad get sourcedata/*-sleep-stage.tsv \
    derivatives/*_hypnogram-* sub-*/anat/*_T1w.* sub-*/func/*_task-{rest,sleep}*_bold.*)
fi
vga-fmri "$data" "$results" check --config "$settings" "$@"
vga-fmri "$data" "$results" all --config "$settings" "$@"
