"""Asking a service or a daemon on loopback for its pages."""

import http.client
from contextlib import closing

import psutil
from prometheus_client.parser import text_string_to_metric_families


def fetch(port, path, method="GET"):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def metrics(port):
    families = text_string_to_metric_families(fetch(port, "/metrics")[1])
    samples = (sample for family in families for sample in family.samples)
    return {
        (each.name.removeprefix("negotiator_"), next(iter(each.labels.values()), None)): each.value
        for each in samples
    }


def listening(pid):
    return [each.laddr for each in psutil.Process(pid).net_connections() if each.status == "LISTEN"]
