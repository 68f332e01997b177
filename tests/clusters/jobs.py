import django_rq

from planner import api

DENIED = api.AwsError("AccessDenied", "Denied.", fix="Allow it.")


def fresh(row):
    return type(row).objects.get(pk=row.pk)


def queued(name):
    return [(job.func, *job.args) for job in django_rq.get_queue(name).jobs]
