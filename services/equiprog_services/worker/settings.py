"""Where the servers are and how long to wait for them, from the environment."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import urllib3
from minio.credentials import providers
from pydantic import (
    AnyUrl,
    BaseModel,
    ConfigDict,
    Field,
    FilePath,
    UrlConstraints,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from equiprog.errors import InputError
from equiprog.files import read_file
from equiprog.pipeline.devices import DeviceChoice
from equiprog_services.bucket import BucketStore


class ServiceSettings(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, hide_input_in_errors=True)

    redis_url: Annotated[AnyUrl, UrlConstraints(allowed_schemes=["redis", "rediss"]), Field(repr=False)]
    s3_url: Annotated[str, Field(pattern=r"^https?://[^/@?\s]+/?$")]
    s3_credentials: Literal["keys", "aws"] = "keys"
    s3_access_key: Annotated[str, Field(repr=False, validate_default=True)] = ""
    s3_secret_key: Annotated[str, Field(repr=False, validate_default=True)] = ""
    s3_session_token: Annotated[str | None, Field(repr=False)] = None
    s3_region: Annotated[str | None, Field(pattern=r"^[A-Za-z0-9_-]+$")] = None
    s3_bucket: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$")] = "equiprog"
    ca_file: FilePath | None = None
    lease_seconds: Annotated[float, Field(gt=0)] = 30
    tick_seconds: Annotated[float, Field(gt=0)] = 1
    health_file: Path | None = None
    metrics_port: Annotated[int | None, Field(ge=1, le=65535)] = None
    device: DeviceChoice = "auto"
    gpu_locks: Path | None = None
    factories: Annotated[str, Field(pattern=r"^(\w[\w.]*:\w+([,\s]+|$))*$")] = ""

    @field_validator("s3_url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        AnyUrl(url)
        return url

    @field_validator("s3_access_key", "s3_secret_key")
    @classmethod
    def _is_given(cls, key: str, info: ValidationInfo) -> str:
        if not key and info.data.get("s3_credentials") == "keys":
            raise ValueError("It is empty")
        return key

    @classmethod
    def from_environment(cls) -> Self:
        given = {}
        for field in cls.model_fields:
            if file := os.environ.get(f"EQUIPROG_{field.upper()}_FILE"):
                given[field] = read_file(Path(file)).decode().strip()
            elif value := os.environ.get(f"EQUIPROG_{field.upper()}"):
                given[field] = value
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            problem = "is not set" if first["loc"][0] not in given else f"is wrong: {first['msg']}"
            raise InputError(f"EQUIPROG_{str(first['loc'][0]).upper()} {problem}. See docs/services.md.") from None

    @property
    def allowed_factories(self) -> tuple[str, ...]:
        """The only code, beside equiprog's and its libraries', that a study can make a worker import."""
        return tuple(self.factories.replace(",", " ").split())

    @property
    def heartbeat_seconds(self) -> float:
        return self.lease_seconds / 6

    @property
    def redis_tls(self) -> dict[str, Any]:
        """Spelled out, since Celery would otherwise accept any certificate."""
        if self.redis_url.scheme != "rediss":
            return {}
        ca_file = self.ca_file and str(self.ca_file)
        return {"ssl_cert_reqs": "required", "ssl_check_hostname": True, "ssl_ca_certs": ca_file}

    def touch_health_file(self) -> None:
        """For a container's health check. A full disk should fail that check, and not crash the service."""
        if self.health_file:
            with suppress(OSError):
                self.health_file.touch()

    def store(self, timeout: float | None = None, retry_seconds: float = 0) -> BucketStore:
        timeout = timeout or self.lease_seconds
        server = self.s3_url, self._account(timeout), self.s3_bucket, self.s3_region, self.ca_file
        return BucketStore(*server, timeout, retry_seconds)

    def _account(self, timeout: float) -> providers.Provider:
        if self.s3_credentials == "keys":
            return providers.StaticProvider(self.s3_access_key, self.s3_secret_key, self.s3_session_token)
        http = urllib3.PoolManager(timeout=timeout, retries=1)
        role = providers.IamAwsProvider(http_client=http, region=self.s3_region)
        return providers.ChainedProvider([providers.EnvAWSProvider(), providers.AWSConfigProvider(), role])
