#!/bin/sh
# Makes a private key and its certificate in a folder, unless they are there. Whoever holds them can run
# code on the cluster.
set -eu
keys=${1:?usage: make-keys.sh FOLDER}
umask 077
mkdir -p "$keys"
[ -f "$keys/key.pem" ] || openssl req -x509 -newkey rsa:2048 -nodes -days 90 -subj /CN=seqgrid \
    -keyout "$keys/key.pem" -out "$keys/cert.pem" 2>/dev/null
