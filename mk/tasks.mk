# Targets that do their own set-up. Each is a thin name for a script.

TASKS =
