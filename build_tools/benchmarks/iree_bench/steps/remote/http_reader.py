"""Reading from a cache on an HTTP server. obstore refuses an answer without a Content-Length."""

import ssl
from collections.abc import Callable
from contextlib import closing
from urllib.parse import SplitResult

from urllib3 import Retry
from urllib3.exceptions import HTTPError

from iree_bench.steps import http_client
from iree_bench.steps.remote import options
from iree_bench.steps.remote.service import Service

_RETRIES = Retry(
    3, status_forcelist=http_client.BUSY_STATUSES, backoff_factor=0.1, raise_on_status=False
)


def read_object(
    base: SplitResult, name: str, service: Service, limit: int, refusal: Callable[[int], Exception]
) -> bytes | None:
    """None if it is missing, or has over `limit` bytes. `refusal` makes a status an error."""
    url = base._replace(path=f"{base.path.rstrip('/')}/{name}").geturl()
    # The service's own limit comes first. This one ends a request that was left behind.
    timeout_s = 2 * service.time_for(limit)
    authority = options.certificate_authority()
    try:
        response = service.call(
            lambda: http_client.get(url, {}, timeout_s, retries=_RETRIES, authority=authority)
        )

        def read() -> bytes | None:
            # Only the thread that reads may close: any other would wait for a stalled read.
            with closing(response):
                if response.status in (404, 410):
                    return None
                if response.status != 200:
                    raise refusal(response.status)
                content = response.read(limit + 1)
                return content if len(content) <= limit else None

        return service.call(read, size=min(response.length_remaining or limit, limit))
    except HTTPError as error:
        cause = http_client.first_cause(error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise cause from None
        raise ConnectionError(http_client.describe(error)) from None
