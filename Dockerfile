FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Linked statically, so that the image needs no other file.
RUN cargo rustc --locked --profile dist --bin drainsight -- -C target-feature=+crt-static

FROM scratch
LABEL org.opencontainers.image.title="Drainsight" \
      org.opencontainers.image.description="Forecasts and records what a Kubernetes node drain does to each pod." \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /src/target/*/drainsight /src/LICENSE /
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/drainsight"]
CMD ["controller"]
