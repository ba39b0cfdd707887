#!/bin/sh
# Runs in Compose's `keys` container, with the arguments for `tercet init`. Puts each party's folder
# in its own volume, and the owner's and client's on the host. Keys that exist are kept.
set -eu
kept=/volumes/party0/party.pbtxt
if [ -e $kept ]; then
  # Otherwise a trio would serve on, unchecked, for someone who has asked for four parties.
  if [ "$1 $2" = "--parties 4" ] && [ "$(grep -c '^parties' $kept)" != 4 ]; then
    echo "The volumes hold a trial of three parties. 'down -v' discards it." >&2
    exit 1
  fi
  exit
fi

made=$(mktemp -d)
tercet init "$made" --listen 0.0.0.0:7100 --metrics-listen 0.0.0.0:9100 "$@"
for identity in owner client; do
  rm -rf "/host/$identity"
  cp -a "$made/$identity" /host/
  chown -R --reference=/host "/host/$identity"
done
# Party 0 comes last, since its config marks the work as done.
for volume in $(printf '%s\n' /volumes/* | sort -r); do
  cp -a "$made/${volume##*/}/." "$volume"
  chown -R tercet:tercet "$volume"
  chmod 0700 "$volume"
done
rm -rf "$made"
