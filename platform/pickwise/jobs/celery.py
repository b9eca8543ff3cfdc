from celery import Celery
from django.conf import settings

# Celery's own Django set-up would close the database connection around each task, and run the system checks.
app = Celery("pickwise", fixups=[], set_as_current=False)
_url = settings.BROKER_URL or "memory://database"
app.conf.update(
    # Not `broker_url`, for which Celery would take CELERY_BROKER_URL as it is, without the checks of certificates.
    broker_read_url=_url,
    broker_write_url=_url,
    # With no broker named, the transport below takes the place of the URL's.
    broker_transport=None if settings.BROKER_URL else "pickwise.jobs.broker:Transport",
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # A request must not wait for a broker that is down. A worker's own loop connects again.
    broker_transport_options={"max_retries": 0, "socket_connect_timeout": 1, "socket_timeout": 5},
    worker_cancel_long_running_tasks_on_connection_loss=False,
    accept_content=["json"],
    task_ignore_result=True,
    # The sweeper sends again whatever the broker lost, so no request has to wait for it.
    task_publish_retry=False,
    # With any limit, a message that Redis died before acknowledging fills it for good, and the worker never wakes.
    # A solo worker still takes one message at a time, as it runs each job in the loop that fetches them.
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)

RUN_JOB = "pickwise.run_job"
