# From the repository's root:
#   docker build -f docker/Dockerfile --target slim -t vga-fmri:slim .
#   docker build -f docker/Dockerfile -t vga-fmri .        (with FSL, licensed for non-commercial use)
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
RUN apt-get update \
 && apt-get install -y --no-install-recommends build-essential git zlib1g-dev
COPY pyproject.toml README.md /tmp/source/
COPY vga_fmri /tmp/source/vga_fmri
RUN python3 -m venv /opt/vga-fmri \
 && CMAKE_ARGS=-DZLIB_IMPLEMENTATION=System \
    /opt/vga-fmri/bin/pip install --no-cache-dir "/tmp/source[builtin,netcdf]"

FROM ${BASE} AS slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends libgomp1 \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/vga-fmri /opt/vga-fmri
COPY --chmod=755 docker/entrypoint /usr/local/bin/entrypoint
# Apptainer mounts the user's home, whose Python packages must not replace the image's.
ENV PATH=/opt/vga-fmri/bin:$PATH PYTHONNOUSERSITE=1 LANG=C.UTF-8
ENTRYPOINT ["/usr/local/bin/entrypoint"]

FROM mambaorg/micromamba:2 AS fsl-packages
USER root
RUN micromamba create -y -p /opt/fsl \
      -c https://fsl.fmrib.ox.ac.uk/fsldownloads/fslconda/public/ -c conda-forge \
      fsl-avwutils fsl-bet2 fsl-data_standard fsl-fast4 fsl-flirt fsl-fnirt fsl-fugue fsl-mcflirt fslpy

FROM slim AS fsl
RUN apt-get update \
 && apt-get install -y --no-install-recommends bc dc \
 && rm -rf /var/lib/apt/lists/*
COPY --from=fsl-packages /opt/fsl /opt/fsl
ENV FSLDIR=/opt/fsl
# Fail here, and not in a user's job, if a part of FSL is missing.
RUN python -c "import sys; from vga_fmri.registration import fsl; sys.exit(', '.join(fsl.missing()) or None)"
