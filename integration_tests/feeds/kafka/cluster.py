"""A real broker with a plain and a secured listener, a client for it, and a stand-in for a schema registry."""

import io
import json
import subprocess
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from uuid import UUID

import fastavro
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from firn.operations.demo import services

PASSWORD = "s3cr3t-of-the-broker"


class Cluster:
    def __init__(self, address, secured, certificate):
        self.address, self.secured, self.certificate = address, secured, certificate
        self.admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
        self.producer = self.new_producer()

    def new_producer(self, **settings):
        return Producer({"bootstrap.servers": self.address, "log_level": 0, "message.max.bytes": 10**7, **settings})

    def path(self, topic):
        return f"kafka://{self.address}/{topic}"

    def create(self, topic, partitions=2, **config):
        self.admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
        self.producer = self.new_producer()
        self.producer.list_topics(topic, 30)

    def grow(self, topic, partitions):
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self.producer = self.new_producer()

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()

    def expire(self, topic, partition, before):
        for future in self.admin.delete_records([TopicPartition(topic, partition, before)]).values():
            future.result()

    def send(self, topic, *messages, partition=0, headers=None):
        """Each is a key and a value: bytes, None, or something to write as JSON."""
        for message in messages:
            key, value = (each if isinstance(each, bytes | None) else json.dumps(each).encode() for each in message)
            self.producer.produce(topic, value, key, partition, headers=headers)
        assert self.producer.flush(60) == 0

    def reader(self, topics, partitions=3):
        consumer = Consumer({"bootstrap.servers": self.address, "group.id": "test", "enable.auto.commit": False})
        consumer.assign([TopicPartition(topic, number, 0) for topic in topics for number in range(partitions)])
        return consumer


@contextmanager
def cluster(folder):
    key, certificate, secured = folder / "key.pem", folder / "certificate.pem", f"127.0.0.1:{services.free_port()}"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    (both := folder / "both.pem").write_text(key.read_text() + certificate.read_text())
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_reader="{PASSWORD}";'
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": both,
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "message.max.bytes": 10**7,
        "log.cleaner.backoff.ms": 500,
    }
    with services.kafka(folder, [f"SASL_SSL://{secured}"], settings) as address:
        yield Cluster(address, secured, certificate)


class Registry:
    """Answers Confluent's documented GET of a schema by its id or GUID, and of a deleted subject's first version."""

    def __init__(self, login):
        self.schemas, self.deleted = schemas, deleted = [], {}

        def reply_to(path):
            replies = {f"/subjects/{s}/versions/1?deleted=true": {"schema": json.dumps(e)} for s, e in deleted.items()}
            for id, reply in enumerate(schemas, 1):
                replies[f"/schemas/ids/{id}"] = replies[f"/schemas/guids/{UUID(int=id)}"] = reply
            return replies.get(path)

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                is_allowed = self.headers["Authorization"] == f"Basic {b64encode(login.encode()).decode()}"
                self.send_response(401 if not is_allowed else 200 if reply_to(self.path) else 404)
                self.end_headers()
                self.wfile.write(json.dumps(reply_to(self.path)).encode())

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        Thread(target=self.server.serve_forever, daemon=True).start()

    def id(self, schema, **more):
        reply = {"schema": json.dumps(schema), **more}
        self.schemas += [reply] * (reply not in self.schemas)
        return b"\0" + (self.schemas.index(reply) + 1).to_bytes(4)

    def guid(self, schema):
        return b"\1" + self.id(schema).rjust(16, b"\0")

    def framed(self, schema, value):
        """In the registry's wire format: a zero, the schema's id, and the Avro."""
        fastavro.schemaless_writer(body := io.BytesIO(), schema, value)
        return self.id(schema) + body.getvalue()

    def close(self):
        self.server.shutdown()
        self.server.server_close()
