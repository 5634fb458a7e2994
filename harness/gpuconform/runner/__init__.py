"""Discovery, worker processes and the watchdog. No driver loads in the process that runs this."""
