# An image with all five programs, and one for real nodes. docker-compose.yaml builds them from the repository's root.
ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY proto proto
COPY cmd cmd
COPY internal internal
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /out/ ./cmd/...

FROM ${BASE_IMAGE} AS skiff
COPY --from=build /out/ /usr/local/bin/
WORKDIR /skiff
COPY examples/*.yaml examples/
ENV SKIFF_HOME=/state

FROM ${BASE_IMAGE} AS node
RUN command -v containerd || (apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates containerd runc containernetworking-plugins nftables iptables && \
    rm -rf /var/lib/apt/lists/*)
RUN mkdir /etc/skiff && echo 'defaults: {labels: {skiff.dev/runtime: containerd}}' >/etc/skiff/real-nodes.yaml
COPY --from=build /out/skiff /out/nodelet /usr/local/bin/
ENV CONTAINERD_ADDRESS=/run/skiff/containerd.sock CONTAINERD_NAMESPACE=k8s.io
