# mgpu-oneapi in Intel's oneAPI image. See docs/install.md.
#
#   docker build --tag mgpu-oneapi .
#   docker run --rm mgpu-oneapi test

# Ubuntu 26.04 is the first with MLIR 22. Keep .github/workflows/oneapi.yml on the same image.
ARG IMAGE=intel/oneapi:2026.2.0-devel-ubuntu26.04
FROM ${IMAGE}

WORKDIR /opt/mgpu-oneapi
COPY . .
# Installs Rust and MLIR, builds against the image's oneAPI, and runs an example.
RUN ./dev run

ENTRYPOINT ["./dev"]
CMD ["run"]
