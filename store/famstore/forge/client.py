"""HTTP to one forge. The token goes to that address and no other."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import httpx2
import msgspec

from famstore.errors import NotFound, Refused
from famstore.programs import MASK
from famstore.text import clock_time, one_line

T = TypeVar("T")
_TIMEOUT, _MOST_PAGES, _MOST_REMEMBERED, _SPARED = 20.0, 200, 500, 20


class Unreachable(Refused):
    """It may work at the next try."""


class RateLimited(Unreachable):
    def __init__(self, host: str, until: float) -> None:
        super().__init__(
            f"{host} takes no more requests until {clock_time(until, time.time())}, by its rate limit."
        )
        self.until = until


class Forbidden(Refused):
    """The token is wrong, or may not do this."""


class Rejected(Refused):
    """The forge understood, and will not."""


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _seconds(header: str | None) -> float:
    return float(header) if header and re.fullmatch(r"\d{1,12}", header) else 0


class Client:
    """It remembers each answer's ETag, so that asking again costs no quota while nothing has changed."""

    def __init__(self, api: str, token: str = "", headers: Mapping[str, str] = {}) -> None:
        self._api, self._token = httpx2.URL(f"{api}/"), token
        self.host = self._api.netloc.decode()
        self._headers = {"Accept": "application/json", **headers}
        self._headers |= {"Authorization": f"Bearer {token}"} if token else {}
        is_local = self._api.host in ("localhost", "127.0.0.1", "::1")
        try:
            self._http = httpx2.Client(
                timeout=_TIMEOUT, headers={"User-Agent": "famtui"}, trust_env=not is_local
            )
        except (ValueError, ImportError, OSError) as error:
            raise Refused(f"The proxy or certificate settings can't be used: {error}") from error
        self._answers: dict[httpx2.URL, httpx2.Response] = {}
        self.not_before = 0.0
        """When the rate limit allows the next request."""

    def close(self) -> None:
        self._http.close()

    def _said(self, text: object) -> str:
        return one_line(str(text).replace(self._token or MASK, MASK), 300).rstrip(".")

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unreachable(
                f"{self.host} can't be reached: {self._said(error) or 'it gave no answer'}."
            ) from None

    def _note_the_limit(self, answer: httpx2.Response) -> None:
        """It leaves the last few requests to the operator's other tools."""
        now, headers = time.time(), answer.headers
        left, limit = headers.get("x-ratelimit-remaining"), _seconds(headers.get("x-ratelimit-limit"))
        is_refused = answer.status_code in (403, 429)
        if wait := _seconds(headers.get("retry-after")) * answer.is_error:
            self.not_before = now + wait
        elif left is not None and _seconds(left) <= min(_SPARED, limit // 10) * (not is_refused):
            self.not_before = max(_seconds(headers.get("x-ratelimit-reset")), now + 1)
        elif answer.status_code == 429 or (is_refused and "rate limit" in answer.text.lower()):
            self.not_before = now + 60
        self.not_before = min(self.not_before, now + 3660)
        if is_refused and self.not_before > now:
            raise RateLimited(self.host, self.not_before)

    def _refusal(self, answer: httpx2.Response, what: str) -> Refused:
        code, said = answer.status_code, answer.reason_phrase
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            more = (
                each.get("message", "")
                for each in answer.json().get("errors") or ()
                if isinstance(each, dict)
            )
            said = ": ".join(filter(None, [answer.json()["message"], *more])) or said
        cause = f"{self.host} would not let famtui {what}: {self._said(said)} ({code})."
        if code == 401:
            return Forbidden(cause, remedy="The token is wrong or has expired, so make a new one.")
        if code == 403:
            wanted = answer.headers.get("x-accepted-github-permissions") or answer.headers.get(
                "x-accepted-oauth-scopes"
            )
            return Forbidden(
                cause, remedy=f"Give the token {self._said(wanted) if wanted else 'that scope'}."
            )
        if code in (404, 410):
            return NotFound(cause, remedy="It is not there, or the token can't see it.")
        if answer.is_redirect:
            to = self._said(answer.headers.get("location"))
            return Rejected(
                f"{self.host} sends famtui on to {to}.", remedy="If it has moved, correct the remote."
            )
        return Unreachable(cause) if code >= 500 else Rejected(cause)

    def _send(
        self, method: str, url: httpx2.URL, what: str, body: object = None, hops: int = 3
    ) -> httpx2.Response:
        if time.time() < self.not_before:
            raise RateLimited(self.host, self.not_before)
        known = self._answers.get(url) if method == "GET" else None
        headers = self._headers | ({"If-None-Match": known.headers["etag"]} if known else {})
        with self._reaching():
            answer = self._http.request(method, url, headers=headers, json=body)
        self._note_the_limit(answer)
        if known and answer.status_code == 304:
            return known
        onward = answer.next_request
        if hops and onward and onward.method == method and _origin(onward.url) == _origin(self._api):
            return self._send(method, onward.url, what, body, hops - 1)
        if not answer.is_success:
            raise self._refusal(answer, what)
        if method == "GET" and "etag" in answer.headers and len(self._answers) < _MOST_REMEMBERED:
            self._answers[url] = answer
        return answer

    def _read(self, answer: httpx2.Response, kind: type[T], what: str) -> T:
        try:
            return msgspec.convert(answer.json(), kind)
        except (ValueError, msgspec.ValidationError) as error:
            raise Unreachable(
                f"famtui could not {what}: {self.host} did not answer as a forge does ({self._said(error)})."
            ) from None

    def _url(self, path: str, query: Mapping[str, Any] = {}) -> httpx2.URL:
        return self._api.join(path).copy_merge_params(query) if query else self._api.join(path)

    def get(self, path: str, kind: type[T], what: str) -> T:
        """`what` says what it is for, in words that follow "could not"."""
        return self._read(self._send("GET", self._url(path), what), kind, what)

    def write(self, method: str, path: str, body: object, kind: type[T], what: str) -> T:
        return self._read(self._send(method, self._url(path), what, body), kind, what)

    def pages(self, path: str, kind: type[T], what: str, **query: Any) -> Iterator[T]:
        """Only the query of a link is used, since a forge behind a proxy may not know its own address."""
        url = self._url(path, query)
        for _ in range(_MOST_PAGES):
            answer = self._send("GET", url, what)
            yield self._read(answer, kind, what)
            if "next" not in answer.links:
                return
            with self._reaching():
                url = url.copy_with(query=httpx2.URL(answer.links["next"]["url"]).query)
        raise Rejected(f"famtui could not {what}: {self.host} has over {_MOST_PAGES} pages of that.")

    def end_of(self, path: str, size: int) -> str:
        """Of a log, which may be kept on another host. The library sends that no token."""
        kept = b""
        with (
            self._reaching(),
            self._http.stream("GET", self._url(path), headers=self._headers, follow_redirects=True) as answer,
        ):
            for chunk in answer.iter_bytes() if answer.is_success else ():
                kept = (kept + chunk)[-size:]
        return kept.decode(errors="replace").replace(self._token or MASK, MASK)
