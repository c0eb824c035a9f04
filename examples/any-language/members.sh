#!/bin/sh
# Lists the members, then follows the events: sh members.sh DATA_DIR/sockets/control.sock
set -e
curl --silent --show-error --fail-with-body --unix-socket "$1" http://localhost/v1/members
exec curl --silent --show-error --no-buffer --unix-socket "$1" http://localhost/v1/events
