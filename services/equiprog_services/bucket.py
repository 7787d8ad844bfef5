"""A store in a MinIO bucket, which any number of machines can share."""

import io
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit
from xml.etree.ElementTree import ParseError

import urllib3
from minio import Minio
from minio.credentials.credentials import Credentials
from minio.credentials.providers import Provider
from minio.deleteobjects import DeleteObject
from minio.error import MinioException, S3Error

from equiprog.errors import RunError

MISSING_CODES = ("NoSuchKey", "NoSuchBucket")
# MinIO answers 429 at once when it has as many requests as its memory allows.
NOT_READY = (429, 500, 502, 503, 504)
RETRY_PAUSE = 0.25
# AWS answers 409 to a conditional put that meets another write or a delete of its key, and asks for it to be repeated.
CONFLICT_TRIES = 8
# The most that AWS takes in one request, and the parts in which more is sent.
LARGEST_PUT, PART_BYTES = 5 * 2**30, 64 * 2**20

Result = TypeVar("Result")


class StoreUnreachable(RunError):
    """An outage: nothing is wrong with the request."""


class _Account(Provider):
    def __init__(self, provider: Provider) -> None:
        self._provider, self._has_answered = provider, False

    def retrieve(self) -> Credentials:
        try:
            credentials = self._provider.retrieve()
        except (ValueError, KeyError, OSError):
            if self._has_answered:
                raise StoreUnreachable("AWS did not renew the role's credentials.") from None
            raise RunError(
                "AWS gave no credentials: none are in its variables or its credentials file, and no role answered. "
                "See docs/services.md."
            ) from None
        self._has_answered = True
        return credentials


class BucketStore:
    """The client's connections do not survive a fork, so each process makes its own store."""

    def __init__(
        self,
        url: str,
        account: Provider,
        bucket: str,
        region: str | None = None,
        ca_file: Path | None = None,
        timeout: float = 30,
        retry_seconds: float = 0,
    ) -> None:
        """A call gives up on a silent server after `timeout` seconds, and is repeated for `retry_seconds` seconds."""
        self._address, self._bucket, self._retry_seconds = urlsplit(url), bucket, retry_seconds
        retry = urllib3.Retry(1, allowed_methods=None, status_forcelist=NOT_READY, respect_retry_after_header=False)
        ca_certs = ca_file and str(ca_file)
        self._http = urllib3.PoolManager(timeout=timeout, maxsize=4, blocksize=2**20, ca_certs=ca_certs, retries=retry)
        secure = self._address.scheme == "https"
        self._client = Minio(
            self._address.netloc, credentials=_Account(account), secure=secure, region=region, http_client=self._http
        )

    def put(self, key: str, content: bytes) -> bool:
        write = partial(self._put_in_parts if len(content) > LARGEST_PUT else self._put_if_absent, key, content)
        with suppress(KeyError):
            return self._call(f"write {key}", write)
        self._call("make its bucket", self._make_bucket)
        return self._call(f"write {key}", write)

    def _put_if_absent(self, key: str, content: bytes) -> bool:
        # The client has no conditional put of its own.
        headers = {"If-None-Match": "*", "Content-Length": str(len(content))}
        expected, tries = (HTTPStatus.OK, HTTPStatus.PRECONDITION_FAILED), 0
        while True:
            try:
                response = self._request("PUT", key, expected, body=io.BytesIO(content), headers=headers)
                return response.status == HTTPStatus.OK
            except S3Error as error:
                tries += 1
                if error.code != "ConditionalRequestConflict" or tries == CONFLICT_TRIES:
                    raise
                time.sleep(RETRY_PAUSE * tries)

    def _put_in_parts(self, key: str, content: bytes) -> bool:
        """Two writers may both win. That does no harm, since a key is a hash of what decides the content."""
        if self.has(key):
            return False
        self._client.put_object(self._bucket, key, io.BytesIO(content), len(content), part_size=PART_BYTES)
        return True

    def get(self, key: str) -> bytes:
        return self._call(f"read {key}", lambda: self._client.get_object(self._bucket, key).read())

    def has(self, key: str) -> bool:
        with suppress(KeyError):
            self._call(f"find {key}", lambda: self._client.stat_object(self._bucket, key))
            return True
        return False

    def keys(self, folder: str) -> list[str]:
        listing = partial(self._client.list_objects, self._bucket, f"{folder}/", recursive=True)
        with suppress(KeyError):
            return self._call(f"list {folder}", lambda: [str(entry.object_name) for entry in listing()])
        return []

    def delete(self, key: str) -> None:
        def hides_only() -> bool:
            # The client does not pass on the header by which a versioned bucket says so.
            return "x-amz-delete-marker" in self._request("DELETE", key, (HTTPStatus.NO_CONTENT, HTTPStatus.OK)).headers

        with suppress(KeyError):
            if self._call(f"delete {key}", hides_only):
                self._remove([version for version in self._versions(key) if version.name == key], key)

    def clear(self, folder: str) -> None:
        with suppress(KeyError):
            self._remove(self._versions(f"{folder}/"), folder)

    def _versions(self, prefix: str) -> list[DeleteObject]:
        """In a versioned bucket, an object that was deleted by its name alone can still be read by its version."""

        def listed(versions: bool) -> list[DeleteObject]:
            entries = self._client.list_objects(self._bucket, prefix, recursive=True, include_version=versions)
            try:
                return [DeleteObject(str(entry.object_name), entry.version_id) for entry in entries]
            except S3Error as error:
                if versions and error.code == "NotImplemented":
                    return listed(versions=False)
                raise

        return self._call(f"list the versions of {prefix}", partial(listed, versions=True))

    def _remove(self, objects: list[DeleteObject], what: str) -> None:
        if refused := self._call(f"delete {what}", lambda: list(self._client.remove_objects(self._bucket, objects))):
            raise RunError(f"The store could not delete {refused[0].name}: {refused[0].code}.")

    def _request(self, method: str, key: str, expected: tuple[int, ...], **options: Any) -> urllib3.BaseHTTPResponse:
        response = self._http.request(method, self._client.get_presigned_url(method, self._bucket, key), **options)
        if response.status not in expected:
            raise S3Error.fromxml(response) if response.data else MinioException(response.reason)
        return response

    def _make_bucket(self) -> None:
        try:
            self._client.make_bucket(self._bucket)
        except S3Error as error:
            if error.code != "BucketAlreadyOwnedByYou":
                raise

    def _call(self, action: str, request: Callable[[], Result]) -> Result:
        deadline = time.monotonic() + self._retry_seconds
        while True:
            try:
                return request()
            except S3Error as error:
                if error.code in MISSING_CODES:
                    raise KeyError(action) from None
                # A full disk can show as a body that ends early.
                hint = " Is its disk full?" if error.code == "IncompleteBody" else ""
                raise RunError(f"The store could not {action}: {error.code}. {error.message}{hint}") from None
            except (MinioException, ParseError):
                raise RunError(f"{self._address.geturl()} does not answer as an S3 store does.") from None
            except urllib3.exceptions.HTTPError as error:
                if time.monotonic() >= deadline:
                    # The error's own text has the signed address, which is as good as a password.
                    reason = getattr(error, "reason", type(error).__name__)
                    raise StoreUnreachable(f"Cannot reach the store at {self._address.geturl()}: {reason}") from None
                time.sleep(RETRY_PAUSE)
