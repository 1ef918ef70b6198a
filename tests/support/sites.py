"""A substituted resolver and transport, so that no request leaves the process."""

import socket

import httpx2

from wakeful.plumbing.web import Web

PUBLIC = "93.184.215.14"


class Sites:
    """`pages` maps a URL without its scheme to HTML, JSON, a status, a response or a function."""

    def __init__(self):
        self.pages, self.addresses, self.requests = {}, {}, []
        self.web = Web(self._resolve, httpx2.MockTransport(self._serve))

    async def _resolve(self, host):
        try:
            return [socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)[0][4][0]]
        except socket.gaierror:
            return self.addresses.get(host, [PUBLIC])

    async def _serve(self, request):
        self.requests.append(request)
        page = self.pages.get(request.headers["host"] + request.url.path.rstrip("/"), 404)
        page = await page() if callable(page) else page
        if isinstance(page, int):
            return httpx2.Response(page)
        if isinstance(page, str):
            return httpx2.Response(200, html=page)
        return page if isinstance(page, httpx2.Response) else httpx2.Response(200, json=page)


def redirect(to):
    return httpx2.Response(302, headers={"location": to})
