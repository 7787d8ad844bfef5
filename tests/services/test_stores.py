"""One contract for both stores."""

import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from minio.credentials import AssumeRoleProvider, StaticProvider

from equiprog.errors import InputError, RunError
from equiprog.store.directory import DirectoryStore
from equiprog_services import bucket
from equiprog_services.bucket import BucketStore, StoreUnreachable
from equiprog_services.worker.messages import new_id
from equiprog_services.worker.settings import ServiceSettings
from tests.helpers.cluster import free_port


def bucket_store(stack, **changes):
    return stack.settings.model_copy(update={"s3_bucket": f"new-{new_id()}"} | changes).store()


@pytest.fixture(params=["directory", "bucket"])
def store(request, tmp_path):
    if request.param == "directory":
        return DirectoryStore(tmp_path / "new")
    return bucket_store(request.getfixturevalue("stack"))


def test_a_new_store_is_empty(store):
    store.delete("a/b")
    store.clear("a")
    assert not store.has("a/b")
    assert store.keys("a") == []
    with pytest.raises(KeyError):
        store.get("a/b")


@pytest.mark.parametrize("content", [b"", b"\x00\xff", bytes(range(256)) * 40_000], ids=len)
def test_an_object_comes_back_whole_and_never_changes(store, content):
    assert store.put("a/b", content)
    # MinIO refuses before it has read the body.
    assert not store.put("a/b", b"later" + content)
    assert store.has("a/b")
    assert not store.has("a")
    assert store.get("a/b") == content


def test_a_folder_is_not_a_prefix(store):
    for key in "a/z", "a/b/c", "ab/c":
        store.put(key, b"")
    assert store.keys("a") == ["a/b/c", "a/z"]
    store.clear("a")
    assert (store.keys("a"), store.keys("ab")) == ([], ["ab/c"])
    store.delete("ab/c")
    assert store.put("ab/c", b"again")


def test_listings_and_sweeps_go_past_a_thousand_keys(store):
    keys = [f"many/{number:04}" for number in range(1010)]
    for key in keys:
        store.put(key, b"")
    assert store.keys("many") == keys
    store.clear("many")
    assert store.keys("many") == []


def test_of_racing_writers_to_a_bucket_exactly_one_wins(stack):
    store = bucket_store(stack)
    with ThreadPoolExecutor(4) as pool:
        for race in range(10):
            wins = list(pool.map(store.put, [f"race/{race}"] * 4, [bytes([writer]) * 1000 for writer in range(4)]))
            assert sum(wins) == 1
            assert store.get(f"race/{race}") == bytes([wins.index(True)]) * 1000


def test_wrong_credentials_are_not_an_outage(stack):
    with pytest.raises(RunError, match="SignatureDoesNotMatch") as raised:
        bucket_store(stack, s3_secret_key="not the password").put("a", b"")
    assert not isinstance(raised.value, StoreUnreachable)


@contextmanager
def answering(answer, kind="application/xml"):
    """A server of our own, whose `answer` gives each request's status and body."""

    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = answer(self)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = reply

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("status", "kind", "body", "expected"),
    [
        (429, "application/xml", b"<Error><Code>TooManyRequests</Code></Error>", StoreUnreachable),
        (200, "text/html", b"<html>Welcome<hr></html>", RunError),
        (413, "text/html", b"<html>Too large<hr></html>", RunError),
    ],
)
def test_a_busy_store_is_an_outage_and_a_web_page_is_no_store(status, kind, body, expected):
    def answer(request):
        # A proxy that limits uploads lets the question of the bucket's region through.
        return (200, b"<LocationConstraint/>") if status == 413 and request.command == "GET" else (status, body)

    with answering(answer, kind) as url, pytest.raises(RunError) as raised:
        BucketStore(url, StaticProvider("name", "password"), "bucket").put("a", b"")
    assert raised.type is expected


def test_an_absent_server_is_an_outage(stack):
    with pytest.raises(StoreUnreachable, match="Cannot reach the store"):
        bucket_store(stack, s3_url=f"http://127.0.0.1:{free_port()}").has("a")


@pytest.mark.parametrize(("last", "wins"), [(200, True), (412, False), (409, None)])
def test_a_put_that_meets_a_conflict_is_repeated_and_signed_for_the_region(last, wins, monkeypatch):
    monkeypatch.setattr(bucket, "RETRY_PAUSE", 0)
    requests = []

    def answer(request):
        requests.append((request.command, request.headers["If-None-Match"], "%2Feu-west-2%2Fs3" in request.path))
        status = 409 if len(requests) < 3 else last
        return status, b"<Error><Code>ConditionalRequestConflict</Code></Error>" * (status == 409)

    with answering(answer) as url:
        store = BucketStore(url, StaticProvider("name", "password"), "bucket", "eu-west-2")
        if wins is None:
            with pytest.raises(RunError, match="ConditionalRequestConflict"):
                store.put("a", b"content")
        else:
            assert store.put("a", b"content") is wins
    assert requests == [("PUT", "*", True)] * (8 if wins is None else 3)


def test_what_one_put_cannot_hold_goes_in_parts(stack, monkeypatch):
    monkeypatch.setattr(bucket, "LARGEST_PUT", 2**20)
    monkeypatch.setattr(bucket, "PART_BYTES", 5 * 2**20)
    store, content = bucket_store(stack), bytes(range(256)) * 45_000
    assert store.put("a/b", content)
    assert not store.put("a/b", content[::-1])
    assert store.get("a/b") == content
    assert store._client.stat_object(store._bucket, "a/b").etag.endswith("-3")


@pytest.fixture
def temporary(stack):
    """Credentials that MinIO's token service gives, and that are no good without their token."""
    settings = stack.settings
    keys = {"access_key": settings.s3_access_key, "secret_key": settings.s3_secret_key}
    return AssumeRoleProvider(sts_endpoint=settings.s3_url, **keys).retrieve()


def test_a_session_token_is_sent(stack, temporary):
    keys = {"s3_access_key": temporary.access_key, "s3_secret_key": temporary.secret_key}
    store = bucket_store(stack, **keys, s3_session_token=temporary.session_token)
    assert store.put("a", b"content")
    assert store.get("a") == b"content"
    with pytest.raises(RunError, match=r"Token|AccessKey"):
        bucket_store(stack, **keys).put("a", b"content")


def test_a_role_gives_the_credentials_only_when_asked_for(stack, temporary, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "EQUIPROG_"))]:
        monkeypatch.delenv(name)
    role = {"AccessKeyId": temporary.access_key, "SecretAccessKey": temporary.secret_key}
    answers = [
        (200, json.dumps(role | {"Token": temporary.session_token, "Expiration": "2100-01-01T00:00:00Z"}).encode())
    ]
    with answering(lambda _: answers[0]) as url:
        # With this set, the client asks this address for the role, and no other.
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", url)
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "absent"))
        monkeypatch.setenv("EQUIPROG_REDIS_URL", str(stack.settings.redis_url))
        monkeypatch.setenv("EQUIPROG_S3_URL", stack.settings.s3_url)
        monkeypatch.setenv("EQUIPROG_S3_BUCKET", f"new-{new_id()}")
        with pytest.raises(InputError, match="EQUIPROG_S3_ACCESS_KEY is not set"):
            ServiceSettings.from_environment()
        monkeypatch.setenv("EQUIPROG_S3_CREDENTIALS", "aws")
        store = ServiceSettings.from_environment().store()
        assert store.put("a", b"content")
        assert store.keys("none") == []
        answers[0] = 200, answers[0][1].replace(b"2100", b"2000")
        expiring = ServiceSettings.from_environment().store()
        assert expiring.get("a") == b"content"
        answers[0] = 403, b""
        with pytest.raises(StoreUnreachable, match="did not renew"):
            expiring.get("a")
        with pytest.raises(RunError, match="AWS gave no credentials"):
            ServiceSettings.from_environment().store().get("a")
