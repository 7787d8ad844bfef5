"""What every service shares: its settings, the Celery app, leases, and the records of submitted studies."""
