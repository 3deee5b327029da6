FROM golang:1.26-trixie AS build
WORKDIR /src
COPY . .
# What "tickq version" prints.
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /tickq ./cmd/tickq

# Not an empty image: run tasks need a shell, and whatever programs they call.
FROM debian:trixie-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /tickq /usr/local/bin/
RUN groupadd --gid 10001 tickq && \
    useradd --uid 10001 --gid tickq --no-log-init --create-home --home-dir /var/lib/tickq tickq
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/tickq
# tickq handles signals and collects orphans itself, so it needs no init process.
ENTRYPOINT ["tickq"]
CMD ["run", "-f", "/etc/tickq/tickq.yaml"]
