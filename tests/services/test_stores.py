"""One contract for both stores."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import free_port
from equiprog.errors import RunError
from equiprog.store.bucket import StoreUnreachable
from equiprog.store.directory import DirectoryStore
from equiprog_services.worker.messages import new_id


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
    assert not store.put("a/b", b"later")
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


def test_an_absent_server_is_an_outage(stack):
    with pytest.raises(StoreUnreachable, match="Cannot reach the store"):
        bucket_store(stack, s3_url=f"http://127.0.0.1:{free_port()}").has("a")
