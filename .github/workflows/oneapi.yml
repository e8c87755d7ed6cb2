name: oneAPI image

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    # The Dockerfile's image. It has the variables of setvars.sh set.
    container: intel/oneapi:2026.2.0-devel-ubuntu26.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: ./dev test
      - run: ./dev package
      - uses: actions/upload-artifact@v4
        with:
          name: mgpu-oneapi
          path: |
            target/package/*.tar.gz
            target/package/*.whl
          if-no-files-found: error
