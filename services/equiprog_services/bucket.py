"""A store in a MinIO bucket, which any number of machines can share."""

import io
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit
from xml.etree.ElementTree import ParseError

import urllib3
from minio import Minio
from minio.deleteobjects import DeleteObject
from minio.error import MinioException, S3Error

from equiprog.errors import RunError

ABSENT = ("NoSuchKey", "NoSuchBucket")
# MinIO answers 429 at once when it has as many requests as its memory allows.
NOT_READY = (429, 500, 502, 503, 504)
PAUSE = 0.25

Answer = TypeVar("Answer")


class StoreUnreachable(RunError):
    """An outage: nothing is wrong with what was asked."""


class BucketStore:
    """The client's connections do not survive a fork, so each process makes its own store."""

    def __init__(
        self,
        url: str,
        access_key: str,
        secret_key: str,
        bucket: str,
        ca_file: Path | None = None,
        timeout: float = 30,
        patience: float = 0,
    ) -> None:
        """A call gives up on a silent server after `timeout` seconds, and is repeated for `patience` seconds."""
        self._address, self._bucket, self._patience = urlsplit(url), bucket, patience
        self._http = urllib3.PoolManager(
            timeout=timeout,
            maxsize=4,
            blocksize=2**20,
            ca_certs=ca_file and str(ca_file),
            retries=urllib3.Retry(
                1, allowed_methods=None, status_forcelist=NOT_READY, respect_retry_after_header=False
            ),
        )
        secure = self._address.scheme == "https"
        self._client = Minio(self._address.netloc, access_key, secret_key, secure=secure, http_client=self._http)

    def put(self, key: str, content: bytes) -> bool:
        def write() -> bool:
            # The client has no conditional put of its own.
            url = self._client.presigned_put_object(self._bucket, key)
            headers = {"If-None-Match": "*", "Content-Length": str(len(content))}
            response = self._http.request("PUT", url, body=io.BytesIO(content), headers=headers)
            if response.status not in (HTTPStatus.OK, HTTPStatus.PRECONDITION_FAILED):
                raise S3Error.fromxml(response) if response.data else MinioException(response.reason)
            return response.status == HTTPStatus.OK

        with suppress(KeyError):
            return self._ask(f"write {key}", write)
        self._ask("make its bucket", self._make_bucket)
        return self._ask(f"write {key}", write)

    def get(self, key: str) -> bytes:
        return self._ask(f"read {key}", lambda: self._client.get_object(self._bucket, key).read())

    def has(self, key: str) -> bool:
        with suppress(KeyError):
            self._ask(f"find {key}", lambda: self._client.stat_object(self._bucket, key))
            return True
        return False

    def keys(self, folder: str) -> list[str]:
        def names() -> list[str]:
            found = self._client.list_objects(self._bucket, f"{folder}/", recursive=True)
            return [str(entry.object_name) for entry in found]

        with suppress(KeyError):
            return self._ask(f"list {folder}", names)
        return []

    def delete(self, key: str) -> None:
        with suppress(KeyError):
            self._ask(f"delete {key}", lambda: self._client.remove_object(self._bucket, key))

    def clear(self, folder: str) -> None:
        doomed = [DeleteObject(key) for key in self.keys(folder)]
        if refused := self._ask(f"delete {folder}", lambda: list(self._client.remove_objects(self._bucket, doomed))):
            raise RunError(f"The store could not delete {refused[0].name}: {refused[0].code}.")

    def _make_bucket(self) -> None:
        try:
            self._client.make_bucket(self._bucket)
        except S3Error as error:
            if error.code != "BucketAlreadyOwnedByYou":
                raise

    def _ask(self, action: str, call: Callable[[], Answer]) -> Answer:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return call()
            except S3Error as error:
                if error.code in ABSENT:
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
                time.sleep(PAUSE)
