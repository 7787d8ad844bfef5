#!/bin/sh
# Makes the passwords at the first start. At every start, writes the files from which the containers read them.
set -eu
umask 027
cd /credentials

for name in redis-password s3-access-key s3-secret-key; do
  if [ ! -s "$name" ]; then
    python -c 'import secrets; print(secrets.token_hex(20), end="")' > draft
    mv draft "$name"
  fi
done

# Redis holds nothing that the store cannot rebuild, so it saves nothing.
printf 'save ""\nrequirepass %s\n' "$(cat redis-password)" > redis.conf
printf 'redis://:%s@redis:6379/0' "$(cat redis-password)" > redis-url
