# Four parties, which catch one that cheats. Give it after compose.yaml, from the first `up` on:
#   docker compose -f docker/compose.yaml -f docker/compose.four-parties.yaml up --build -d

services:
  keys:
    command: >-
      --parties 4
      --address 127.0.0.1:${TERCET_PORT0:-7100} --peer-address party0:7100
      --address 127.0.0.1:${TERCET_PORT1:-7101} --peer-address party1:7100
      --address 127.0.0.1:${TERCET_PORT2:-7102} --peer-address party2:7100
      --address 127.0.0.1:${TERCET_PORT3:-7103} --peer-address party3:7100
    volumes:
      - party3:/volumes/party3

  party3:
    image: ${TERCET_IMAGE:-tercet}
    depends_on:
      keys:
        condition: service_completed_successfully
    restart: unless-stopped
    stop_grace_period: 70s
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:${TERCET_PORT3:-7103}:7100"]
    volumes: ["party3:/var/lib/tercet"]

volumes:
  party3:
