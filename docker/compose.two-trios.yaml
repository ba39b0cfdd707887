# Adds a second trio, parties 3 to 5. Give it after compose.yaml, from the first `up` on:
#   docker compose -f docker/compose.yaml -f docker/compose.two-trios.yaml up --build -d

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
    command: >-
      --address 127.0.0.1:${TERCET_PORT0:-7100} --peer-address party0:7100
      --address 127.0.0.1:${TERCET_PORT1:-7101} --peer-address party1:7100
      --address 127.0.0.1:${TERCET_PORT2:-7102} --peer-address party2:7100
      --address 127.0.0.1:${TERCET_PORT3:-7103} --peer-address party3:7100
      --address 127.0.0.1:${TERCET_PORT4:-7104} --peer-address party4:7100
      --address 127.0.0.1:${TERCET_PORT5:-7105} --peer-address party5:7100
    volumes:
      - party3:/volumes/party3
      - party4:/volumes/party4
      - party5:/volumes/party5

  party3:
    <<: *party
    ports: ["127.0.0.1:${TERCET_PORT3:-7103}:7100"]
    volumes: ["party3:/var/lib/tercet"]
  party4:
    <<: *party
    ports: ["127.0.0.1:${TERCET_PORT4:-7104}:7100"]
    volumes: ["party4:/var/lib/tercet"]
  party5:
    <<: *party
    ports: ["127.0.0.1:${TERCET_PORT5:-7105}:7100"]
    volumes: ["party5:/var/lib/tercet"]

volumes:
  party3:
  party4:
  party5:
