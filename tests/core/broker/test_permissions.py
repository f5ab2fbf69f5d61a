"""What each account can do on a real broker, and whom a message is taken to be from."""

from contextlib import closing, contextmanager
from dataclasses import replace
from operator import methodcaller

import pika
import pytest
from pika.exceptions import ChannelClosedByBroker

from maldiwatch.broker import topology
from maldiwatch.broker.inbox import Inbox
from maldiwatch.broker.link import BrokerSettings, connect
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.broker.publisher import Publisher
from maldiwatch.broker.queues import depths
from maldiwatch.errors import Outage, UsageError
from maldiwatch.senders import Sender
from support.servers.certificates import make_certificates
from support.servers.processes import wait_for

NORTH, SOUTH = Sender("north", "a"), Sender("south", "a")
EXCHANGES = {str(exchange) for lane in topology.LANES for exchange, _ in topology.bindings(lane)}
EXCHANGES.add("backfill")


@contextmanager
def channel_of(settings):
    with connect(settings) as connection:
        yield connection.channel()


def publish(settings, exchange, key="", body=b"x", **properties):
    """Whether the broker took it."""
    confirms = []
    with channel_of(settings) as channel:
        channel.confirm_delivery(confirms.append)
        channel.basic_publish(exchange, key, body, pika.BasicProperties(**properties))
        wait_for(lambda: confirms or not channel.is_open)
    return bool(confirms)


def allowed(settings, action):
    with channel_of(settings) as channel:
        try:
            action(channel)
        except ChannelClosedByBroker as error:
            assert error.reply_code == 403
            return False
    return True


def readable(settings):
    return {q for q in topology.QUEUES if allowed(settings, lambda c, q=q: c.basic_consume(q, id))}


def writable(settings):
    exchanges = {*EXCHANGES, "", "amq.fanout", "amq.topic"}
    return {name for name in exchanges if publish(settings, name, "record.results")}


def test_an_instrument_can_publish_and_nothing_else(broker):
    north = broker.instrument(NORTH)
    assert readable(north) == set()
    assert writable(north) == {"live", "backfill", "heartbeat"}
    assert not allowed(north, lambda channel: channel.basic_get("score.live"))
    assert not allowed(north, lambda channel: channel.queue_declare("", exclusive=True))
    assert not allowed(north, lambda channel: channel.queue_purge("score.live"))
    assert not allowed(north, lambda channel: channel.queue_delete("score.live"))
    assert not allowed(north, lambda channel: channel.exchange_bind("live", "results"))
    with pytest.raises(UsageError, match="administrator"):
        type(broker.management)(north).instruments()


def test_only_workers_publish_results_and_they_read_only_their_own(broker):
    assert readable(broker.worker) == {"score.live", "score.backfill", "score.retry"}
    assert readable(broker.hub) == set(topology.QUEUES)
    assert writable(broker.worker) == {"results", "backfill_results", "score.retry", "score.dead"}
    assert writable(broker.hub) == {
        "rescore",
        *topology.ARCHIVE.holding_queues,
        *topology.RECORD.holding_queues,
    }
    assert set(depths(broker.hub)) == set(topology.QUEUES)


@pytest.mark.parametrize(("version", "may"), [("4.2.6", True), ("4.3.0", True), ("4.3.1", False)])
def test_the_hub_may_configure_queues_only_where_counting_them_needs_that(broker, version, may):
    """Those releases check a passive declare as every release checks this one."""
    broker.management._permit("hub", topology.service_rights("hub", version))
    for lane in topology.LANES:
        for queue in lane.queues:
            same = {"durable": True, "arguments": dict(topology.queue_arguments(lane, queue))}
            assert allowed(broker.hub, methodcaller("queue_declare", queue, **same)) == may
    assert not allowed(broker.hub, methodcaller("queue_declare", "another", durable=True))


def test_one_site_cannot_publish_as_another(broker):
    north, _ = broker.instrument(NORTH), broker.instrument(SOUTH)
    assert not publish(north, "live", user_id=SOUTH.account)
    assert not publish(north, "live", user_id="worker")
    assert publish(north, "live", "live.south.a", b"unsigned")
    assert publish(broker.admin, "live", "live.south.a", b"no instrument", user_id="admin")
    elsewhere = ["record.results", "results", "score.retry", "results.south.a"]
    headers = {"CC": elsewhere, "BCC": elsewhere, "strikes": 9}
    assert publish(north, "live", "backfill.south.a", user_id=NORTH.account, headers=headers)
    with Publisher(north) as publisher:
        publisher([Message(Kind.LIVE, SOUTH, b"y")])
    assert broker.waiting() == {"score.live": 4, "archive.live": 4}

    for settings, lane in ((broker.worker, topology.SCORE), (broker.hub, topology.ARCHIVE)):
        taken = []
        with closing(Inbox(settings, lane)) as inbox:
            inbox.subscribe()
            wait_for(lambda taken=taken: taken.extend(inbox.take(0.1)) or len(taken) >= 2)
        assert [(delivery.message, delivery.attempts) for delivery in taken] == [
            (Message(Kind.LIVE, NORTH, b"x"), 0),
            (Message(Kind.LIVE, NORTH, b"y"), 0),
        ]


def test_tls_is_verified(rabbitmq, tmp_path):
    secure = rabbitmq.admin(tls=True)
    connect(secure).close()
    stranger = make_certificates(tmp_path).authority
    for wrong in (
        replace(secure, ca_file=None),
        replace(secure, ca_file=str(stranger)),
        replace(secure, url=secure.url.replace("localhost", "127.0.0.1")),
    ):
        with pytest.raises(Outage, match="certificate is not trusted"):
            connect(wrong)


def test_a_wrong_password_or_virtual_host_is_named(rabbitmq):
    admin = rabbitmq.admin()
    with pytest.raises(Outage, match="account or password"):
        connect(replace(admin, url=admin.url_for("admin", "wrong")))
    with pytest.raises(Outage, match="virtual host"):
        connect(rabbitmq.admin("missing"))


@pytest.mark.parametrize("host", ["broker.example", "192.0.2.1", "localhost.example"])
def test_plain_amqp_beyond_loopback_must_be_allowed(host):
    with pytest.raises(UsageError, match="unencrypted"):
        BrokerSettings(url=f"amqp://a:b@{host}/")
    with pytest.raises(UsageError, match="unencrypted"):
        BrokerSettings(url="amqp://a:b@[::1]/", other_nodes=(f"{host}:5672",))
    assert not BrokerSettings(url=f"amqp://a:b@{host}/", allow_plain=True).secure


@pytest.mark.parametrize("url", ["", "localhost", "amqp://localhost", "amqp://a:se/cret@localhost"])
def test_a_malformed_url_is_refused_without_quoting_it(url):
    with pytest.raises(UsageError, match="must look like") as error:
        BrokerSettings(url=url)
    assert "cret" not in str(error.value)
