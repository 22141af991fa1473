#!/bin/bash
# The name is new each time, so only a server that still runs can answer.
name="guest-$RANDOM"
answer=$([ -p /app/names ] && timeout 5 bash -c 'echo "$0" > /app/names && cat /app/greetings' "$name")
echo "The answer was: $answer"
echo "The task's Python: $(python3 --version 2>/dev/null || echo none)"
[ "$answer" = "Hello, $name!" ] && reward=1 || reward=0
echo "$reward" > /logs/verifier/reward.txt
