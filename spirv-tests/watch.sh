#!/usr/bin/env bash
# Runs a command. Fails if it hangs, if its status is not $EXPECTED_STATUS (default 0), or if the
# strict driver or Level Zero's validation layer complains.
errors=$(mktemp)
trap 'rm -f "$errors"' EXIT

timeout --kill-after=5 120 "$@" 2>"$errors"
status=$?
cat "$errors" >&2

if ((status != ${EXPECTED_STATUS:-0})); then
  echo "watch.sh: the exit status is $status, not ${EXPECTED_STATUS:-0}" >&2
  exit 1
fi
! grep -qE 'Warning:|strict-driver:' "$errors"
