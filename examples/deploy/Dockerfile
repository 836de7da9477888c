# Builds an image of agrun with one app in it. From the root of the repository:
#
#   docker build -f examples/deploy/Dockerfile --build-arg APP=examples/deploy -t orders:1.0.0 .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /out/agrun ./cmd/agrun
ARG APP=examples/deploy
# The state directory, or with PostgreSQL the indexes, go in .agrun.
RUN cp -R "$APP" /out/app && mkdir -p /out/app/.agrun && /out/agrun check /out/app

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/agrun /usr/local/bin/agrun
COPY --from=build --chown=65532:65532 /out/app /app
WORKDIR /app
EXPOSE 8080
ENTRYPOINT ["agrun"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
