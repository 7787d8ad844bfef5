"""One contract for both stores."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from equiprog.errors import RunError
from equiprog.store.directory import DirectoryStore
from equiprog_services.bucket import BucketStore, StoreUnreachable
from equiprog_services.worker.messages import new_id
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


@pytest.mark.parametrize(
    ("status", "kind", "body", "expected"),
    [
        (429, "application/xml", b"<Error><Code>TooManyRequests</Code></Error>", StoreUnreachable),
        (200, "text/html", b"<html>Welcome<hr></html>", RunError),
        (413, "text/html", b"<html>Too large<hr></html>", RunError),
    ],
)
def test_a_busy_store_is_an_outage_and_a_web_page_is_no_store(status, kind, body, expected):
    class Answering(BaseHTTPRequestHandler):
        def answer(self):
            # A proxy that limits uploads lets the question of the bucket's region through.
            passed = status == 413 and self.command == "GET"
            self.send_response(200 if passed else status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(b"<LocationConstraint/>" if passed else body)

        do_GET = do_PUT = answer

    with HTTPServer(("127.0.0.1", 0), Answering) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            with pytest.raises(RunError) as raised:
                BucketStore(f"http://127.0.0.1:{server.server_port}", "name", "password", "bucket").put("a", b"")
        finally:
            server.shutdown()
    assert raised.type is expected


def test_an_absent_server_is_an_outage(stack):
    with pytest.raises(StoreUnreachable, match="Cannot reach the store"):
        bucket_store(stack, s3_url=f"http://127.0.0.1:{free_port()}").has("a")
