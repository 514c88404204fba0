FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package firstcome

FROM debian:bookworm-slim
# curl is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/firstcome /usr/local/bin/
USER nobody
ENV FIRSTCOME_LISTEN=0.0.0.0:8080 FIRSTCOME_METRICS_LISTEN=0.0.0.0:9090
EXPOSE 8080 9090
ENTRYPOINT ["firstcome"]
