# A trial trio on one machine:  docker compose -f docker/compose.yaml up --build -d
# The owner's and client's configs appear in docker/trial/. `down -v` discards keys and models.

x-party: &party
  image: ${TERCET_IMAGE:-tercet}
  depends_on:
    keys:
      condition: service_completed_successfully
  restart: unless-stopped
  stop_grace_period: 70s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  keys:
    image: ${TERCET_IMAGE:-tercet}
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE: ${TERCET_BASE:-debian:12-slim}
    user: root
    network_mode: none
    healthcheck:
      disable: true
    entrypoint: [/bin/sh, /make-keys.sh]
    command: >-
      --address 127.0.0.1:${TERCET_PORT0:-7100} --peer-address party0:7100
      --address 127.0.0.1:${TERCET_PORT1:-7101} --peer-address party1:7100
      --address 127.0.0.1:${TERCET_PORT2:-7102} --peer-address party2:7100
    volumes:
      - ./make-keys.sh:/make-keys.sh:ro
      - ${TERCET_TRIAL:-./trial}:/host
      - party0:/volumes/party0
      - party1:/volumes/party1
      - party2:/volumes/party2

  party0:
    <<: *party
    ports: ["127.0.0.1:${TERCET_PORT0:-7100}:7100"]
    volumes: ["party0:/var/lib/tercet"]
  party1:
    <<: *party
    ports: ["127.0.0.1:${TERCET_PORT1:-7101}:7100"]
    volumes: ["party1:/var/lib/tercet"]
  party2:
    <<: *party
    ports: ["127.0.0.1:${TERCET_PORT2:-7102}:7100"]
    volumes: ["party2:/var/lib/tercet"]

volumes:
  party0:
  party1:
  party2:
