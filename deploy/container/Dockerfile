# From the repository's root: docker build -f deploy/container/Dockerfile -t greenroom .

FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
# With true, the build is profile-guided: it takes about twice as long, and runs scripts faster.
ARG PGO=false
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    if [ "$PGO" = true ]; then rustup component add llvm-tools && binary=$(deploy/pgo/build); \
    else cargo build --release --locked && binary=target/release/greenroom; fi \
    && install -D -s "$binary" /out/greenroom \
    && mkdir /out/state

# The C runtime of the same Debian release, with no shell and no package manager.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=busybox:1.37-musl /bin/wget /usr/bin/wget
COPY --from=build /out/greenroom /usr/bin/greenroom
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/state /var/lib/greenroom
USER 65532:65532
WORKDIR /var/lib/greenroom
VOLUME /var/lib/greenroom
# This is beyond loopback, so serve refuses to start without an admin token.
ENV GREENROOM_SERVER__LISTEN=0.0.0.0:7878
EXPOSE 7878
HEALTHCHECK --interval=10s --start-period=10m CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:7878/readyz"]
ENTRYPOINT ["/usr/bin/greenroom"]
# The data folder is inside the volume, whose own top may hold lost+found.
CMD ["serve", "--data", "/var/lib/greenroom/data"]
