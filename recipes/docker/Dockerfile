# Build from the root of the repository, with the extra that suits the older of your drivers:
#
#   docker build --file recipes/docker/Dockerfile --build-arg EXTRA=cuda12 --tag gpuconform .
#   docker run --rm --gpus all --user "$(id -u)" --volume "$PWD:/results" gpuconform \
#       run --runner gpu-01 --require cuda=8 --out before
#
# The image holds no GPU driver: the container runtime mounts the host's, which is the one under
# test. Use one image on both sides of an upgrade. An empty EXTRA leaves CUDA out.
FROM python:3.12-slim-bookworm AS build
ARG EXTRA=cuda12
WORKDIR /source
COPY pyproject.toml README.md ./
COPY harness/gpuconform harness/gpuconform
COPY conformance conformance
COPY fixtures fixtures
RUN python -m venv /opt/gpuconform \
    && /opt/gpuconform/bin/pip install --no-cache-dir ".${EXTRA:+[$EXTRA]}"

FROM python:3.12-slim-bookworm
ARG EXTRA=cuda12
COPY --from=build /opt/gpuconform /opt/gpuconform
# NVIDIA's runtime mounts its OpenCL library, but not the file that names it.
RUN install -d -m 1777 /results \
    && if [ -n "$EXTRA" ]; then \
        mkdir -p /etc/OpenCL/vendors \
        && echo libnvidia-opencl.so.1 > /etc/OpenCL/vendors/nvidia.icd; \
    fi
# The container's home goes with it, so baselines are kept on the volume.
ENV PATH=/opt/gpuconform/bin:$PATH \
    HOME=/tmp \
    GPUCONFORM_STORE=/results/store \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /results
ENTRYPOINT ["gpuconform"]
CMD ["--help"]
