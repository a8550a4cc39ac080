FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /out/aforo \
      -ldflags "-s -w -X github.com/aforo-go/aforo/internal/cli.version=$VERSION" ./cmd/aforo \
 && deploy/package/licenses >/out/THIRD_PARTY_LICENSES \
 && mkdir /out/empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /out/THIRD_PARTY_LICENSES /usr/share/doc/aforo/
COPY --from=build /out/aforo /usr/bin/aforo
COPY --from=build --chown=65532:65532 /out/empty /var/lib/aforo
# Large uploads wait here while their fields are read.
COPY --from=build --chown=65532:65532 /out/empty /tmp
USER 65532:65532
ENV AFORO_POLICY=/etc/aforo/aforo.yaml AFORO_STATE=/var/lib/aforo
VOLUME /var/lib/aforo
EXPOSE 8080
ENTRYPOINT ["/usr/bin/aforo"]
CMD ["serve"]
