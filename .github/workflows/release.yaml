name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      owner: ${{ steps.names.outputs.owner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make check-tag TAG="$GITHUB_REF_NAME"
      # A registry takes lower case only.
      - id: names
        run: echo "owner=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  ci:
    needs: version
    uses: ./.github/workflows/ci.yaml

  plugin:
    needs: ci
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04}
          - {runner: ubuntu-24.04-arm}
          - {runner: macos-15-intel}
          - {runner: macos-15}
          - {runner: windows-2025}
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/build-plugin
      - run: scripts/plugin-archive target/dist/kubectl-drainsight dist
      - uses: actions/upload-artifact@v4
        with:
          name: plugin-${{ matrix.runner }}
          path: dist/

  # Each on its own kind of processor, since an emulated build takes hours.
  image:
    needs: [version, ci]
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - run: make push-image REGISTRY="$REGISTRY" ARCH=${{ matrix.arch }}
        env:
          REGISTRY: ${{ needs.version.outputs.owner }}

  publish:
    needs: [version, plugin, image]
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
      packages: write
    env:
      REGISTRY: ${{ needs.version.outputs.owner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/download-artifact@v4
        with:
          pattern: plugin-*
          merge-multiple: true
          path: dist
      # Helm reads Docker's credentials too.
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - id: image
        run: |
          digest=$(make --silent push-index)
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
      - run: make push-chart krew-manifest
        env:
          KREW_BASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
      - uses: actions/attest-build-provenance@v2
        with:
          subject-name: ${{ env.REGISTRY }}/drainsight
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      - uses: actions/attest-build-provenance@v2
        with:
          subject-path: dist/*
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
