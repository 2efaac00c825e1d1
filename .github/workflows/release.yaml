# On a tag such as v0.2.0: the tests, and then the binaries, the image and the chart.
# actionlint checks this file. It has never run.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the crate and the chart have the tag's version
        id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" helm/sequela/Chart.yaml
          grep -Fx "appVersion: $version" helm/sequela/Chart.yaml
          printf 'version=%s\nimage=ghcr.io/%s\n' "$version" "${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  test:
    needs: version
    uses: ./.github/workflows/test.yaml

  build:
    needs: [version, test]
    strategy:
      matrix:
        # The older Ubuntu, so that the binary also runs on Debian 12's glibc.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      VERSION: ${{ needs.version.outputs.version }}
      IMAGE: ${{ needs.version.outputs.image }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build the binary
        run: |
          cargo build --locked --release --package sequela --features aws-msk-iam
          strip target/release/sequela
          tar -czf "sequela-$VERSION-linux-$(uname -m).tar.gz" LICENSE -C target/release sequela
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: sequela-*.tar.gz
      - name: Build and push this architecture's image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker build --file docker/Dockerfile --tag "$IMAGE:$VERSION-$(uname -m)" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker push "$IMAGE:$VERSION-$(uname -m)"

  publish:
    needs: [version, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.version.outputs.version }}
      IMAGE: ${{ needs.version.outputs.image }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the two images
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-"{x86_64,aarch64}
      - name: Push the chart, which names that image
        run: |
          sed -i "s|^  repository: sequela$|  repository: $IMAGE|" helm/sequela/values.yaml
          helm package helm/sequela --destination dist
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/sequela-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Make the release
        run: |
          (cd dist && sha256sum sequela-* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
