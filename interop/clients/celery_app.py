"""The Celery application of test_celery.py, for both the worker and the caller."""

import os
import time
from pathlib import Path

from celery import Celery


def echo(_task, value):
    return value


def fail(_task, text):
    raise ValueError(text)


def now(_task):
    return time.time()


def succeed_after(task, retries):
    if task.request.retries < retries:
        raise task.retry(countdown=0.1)
    return task.request.retries


def hang_the_first_time(task, marker):
    """Returns whether the delivery was flagged as redelivered."""
    if not Path(marker).exists():
        Path(marker).touch()
        time.sleep(3600)
    return task.request.delivery_info["redelivered"]


def make_app(broker_url):
    made = Celery("interop", broker=broker_url, backend="rpc://", set_as_current=False)
    made.conf.update(task_acks_late=True, task_queue_max_priority=10, worker_prefetch_multiplier=1,
                     worker_send_task_events=True, task_send_sent_event=True,
                     broker_transport_options={"confirm_publish": True})
    for function in echo, fail, now, succeed_after, hang_the_first_time:
        made.task(function, name=function.__name__, bind=True, shared=False)
    return made


if __name__ == "__main__":
    make_app(os.environ["BROKER"]).worker_main(
        ["worker", "--concurrency=1", "--hostname=worker@test", "--loglevel=INFO"])
