# docs/guides/install.md says how to use this, and how far it has been tested.

FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends libclang-dev python3
WORKDIR /source
COPY . .
# The caches keep RocksDB, which takes about 40 CPU-minutes, from one build to the next.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/target \
    cargo install --locked --path cli --root /installed --target-dir /target \
    && scripts/notices.py >/installed/THIRD-PARTY-NOTICES.txt

FROM debian:bookworm-slim
# The certificates are for webhooks and `o3 sync`; curl is for health checks.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl libstdc++6 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home ozonide \
    && install --directory --owner ozonide --group ozonide --mode 700 /o3-data
COPY --from=build /installed/bin/o3 /usr/local/bin/o3
COPY --from=build /source/LICENSE /installed/THIRD-PARTY-NOTICES.txt /usr/share/doc/ozonide/
USER 10001:10001
# From here, /o3-data is the default data folder. Setting O3_DATA would rule out O3_EPHEMERAL.
WORKDIR /
VOLUME /o3-data
ENV O3_LISTEN=0.0.0.0:9878
ENV O3_CONSOLE_LISTEN=0.0.0.0:9888
EXPOSE 9878 9888
ENTRYPOINT ["o3"]
CMD ["server"]
