"""Masks another tool's recording. Nobody says what was configured, so names decide what is a credential."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from inspector.protocol.model import Frame
from inspector.protocol.observing.linker import Sighting
from inspector.secrets.marks import has_mark
from inspector.secrets.masking import Masker, header_secrets, looks_secret, mask_url, url_secrets

_URL_HEADERS = {"location", "content-location", "referer"}
_ALREADY_HIDDEN = "[REDACTED]"
# Credentials may change with every request, and looking for all of them everywhere would take
# quadratic time. So the traffic is cut into stretches with this many, and each also hides its neighbours'.
_PER_STRETCH = 50


def masked(sightings: Sequence[Sighting]) -> list[Sighting]:
    stretches: list[tuple[list[Sighting], dict[str, str]]] = [([], {})]
    labels: dict[str, str] = {}
    uses: Counter[str] = Counter()
    for sighting in sightings:
        if len(stretches[-1][1]) >= _PER_STRETCH:
            stretches.append(([], {}))
        stretches[-1][0].append(sighting)
        for name, value in _credentials(sighting.frame):
            if not value or value == _ALREADY_HIDDEN or has_mark(value):
                continue
            if value not in labels:
                uses[name] += 1
                labels[value] = name if uses[name] == 1 else f"{name}-{uses[name]}"
            stretches[-1][1][value] = labels[value]
    hidden = []
    for index, (stretch, _) in enumerate(stretches):
        near = dict.fromkeys(v for _, values in stretches[max(index - 1, 0) : index + 2] for v in values)
        masker = Masker((labels[value], value) for value in near)
        hidden += [replace(each, frame=masker.hide_frame(_urls_masked(each.frame))) for each in stretch]
    return hidden


def _credentials(frame: Frame) -> Iterator[tuple[str, str]]:
    if not frame.http:
        return
    urls = [frame.http.url]
    for name, value in frame.http.headers:
        if name.lower() in _URL_HEADERS:
            urls.append(value)
        elif name.lower() == "set-cookie":
            for line in value.splitlines():
                yield from header_secrets((("Cookie", line.partition(";")[0]),))
        elif looks_secret(name):
            yield from header_secrets(((name, value),))
    for url in urls:
        with suppress(ValueError):
            yield from url_secrets(url)


def _urls_masked(frame: Frame) -> Frame:
    if not frame.http:
        return frame
    headers = tuple(
        (name, mask_url(value) if name.lower() in _URL_HEADERS else value)
        for name, value in frame.http.headers
    )
    return (
        frame if headers == frame.http.headers else replace(frame, http=replace(frame.http, headers=headers))
    )
