"""What stands between a check and a job: reading the command, deciding what may stop it, and starting it."""
