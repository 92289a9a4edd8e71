name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - name: Name the release
        run: |
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
      - name: Check that the tag is the version of the binaries, the chart and the changelog
        run: |
          grep -Fx "version = \"$VERSION\"" Cargo.toml
          grep -Fx "## $VERSION" CHANGELOG.md
          helm show chart charts/weir | grep -Fx "version: $VERSION"
          helm show chart charts/weir | grep -Fx "appVersion: $VERSION"
      - name: Sign in
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - name: Build the image
        run: docker build --tag "$REGISTRY/weir:$VERSION" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - name: Point the chart at that image
        run: yq --inplace '.image.repository = strenv(REGISTRY) + "/weir"' charts/weir/values.yaml
      # The image's binaries need an older glibc than a build on this runner would.
      - name: Package the chart, and the image's binaries
        run: |
          helm package charts/weir
          docker cp "$(docker create "$REGISTRY/weir:$VERSION"):/usr/local/bin" "$RUNNER_TEMP/binaries"
          scripts/package --binaries "$RUNNER_TEMP/binaries"
      - name: Publish all three
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker push "$REGISTRY/weir:$VERSION"
          helm push "weir-$VERSION.tgz" "oci://$REGISTRY/charts"
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file CHANGELOG.md
