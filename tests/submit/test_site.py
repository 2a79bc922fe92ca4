"""What a client is sent of a pool's policy makes the same jobs as the policy does."""

import json
from dataclasses import replace

from negotiator.config.load import load_config
from negotiator.resreq import request_names
from negotiator.submit.site import Site

POOL = """\
hosts:
  - name: node[1-3]
    cpus: 4
    features: [fast]
    resources: {fpga: 2}
    attributes: {model: x5, rack: 3, cooled: true}
resources:
  matlab: {total: 5, per: slot}
queues:
  short: {features: [fast], resreq: "rusage[matlab=1]", max_time: 1h}
  usual: {default: true}
"""


def sent(site):
    return Site.from_json(json.loads(json.dumps(site.to_json())))


def test_a_site_arrives_as_it_was_sent(tmp_path):
    (tmp_path / "pool.yaml").write_text(POOL)
    site = Site.of(load_config(tmp_path / "pool.yaml", environ={}).policy)
    arrived, names = sent(site), site.resource_names
    assert arrived._replace(resource_names=names) == site
    assert arrived.resource_names.hosts == names.hosts
    assert arrived.resource_names.consumables == names.consumables
    assert request_names(arrived.resource_names).entries == request_names(names).entries


def test_an_attribute_that_json_cannot_hold_counts_as_a_number():
    names = replace(Site().resource_names, attributes={"odd": object()})
    arrived = sent(Site(resource_names=names)).resource_names
    assert request_names(arrived).entries == request_names(names).entries
