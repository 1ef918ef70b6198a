"""Times a request through the meter beside the same request sent straight to the stand-in."""

import sys
import tempfile

from tests.support.process import Site

AGENT = """
import http.client, json, os, statistics, sys, time
said = {"role": "user", "content": "word " * 10_000}
body = {"model": "test", "max_tokens": 99, "messages": [said]}
def timed(url):
    connection, seconds = http.client.HTTPConnection(url.split("/")[2]), []
    for _ in range(35):
        start = time.perf_counter()
        headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
        connection.request("POST", "/v1/chat/completions", json.dumps(body).encode(), headers)
        assert b"usage" in connection.getresponse().read()
        seconds.append(time.perf_counter() - start)
        time.sleep(0.05)
    return statistics.median(seconds) * 1e3
print(timed(os.environ["OPENAI_BASE_URL"]), timed(sys.argv[1]))
"""


def main():
    with tempfile.TemporaryDirectory() as folder:
        site = Site(folder)
        try:
            command = [sys.executable, "-c", AGENT, site.url]
            site.configure(mind={"kind": "command", "command": command, "unconfined": True}).start()
            metered, straight = map(float, site.run("say", "go").stdout.split())
        finally:
            site.close()
    print(
        f"a request of 50 KB through the meter: {metered:.1f} ms; straight {straight:.1f}", end="; "
    )
    print(f"added {metered - straight:.1f} (target 10), ratio {metered / straight:.1f}")
    sys.exit("The target was missed." if metered - straight >= 10 else 0)


if __name__ == "__main__":
    main()
