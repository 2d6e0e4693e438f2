#!/bin/sh
# The termination message becomes the Task's status.output.
set -eu
printf '%s\n' "The workload got: ${TASK_INPUT:?the Task has no input}" >/dev/termination-log
