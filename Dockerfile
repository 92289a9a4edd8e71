# One image with weir, weir-operator and weir-control: docker build -t weir:0.1.0 .
FROM docker.io/library/node:22-bookworm-slim AS node

FROM docker.io/library/rust:1.95-bookworm AS compile
# Building weir-control builds the admin UI.
COPY --from=node /usr/local/bin /usr/local/bin
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --locked --release --bin weir --bin weir-operator --bin weir-control \
    && install -s -D -t /out target/release/weir target/release/weir-operator target/release/weir-control

# glibc and root certificates, with no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
LABEL org.opencontainers.image.title=Weir org.opencontainers.image.licenses=Apache-2.0
COPY --from=compile /out/ /usr/local/bin/
COPY LICENSE /usr/share/doc/weir/LICENSE
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["weir"]
CMD ["--help"]
