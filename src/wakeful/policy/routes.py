"""Where a message that nobody asked for may go."""

from collections.abc import Mapping, Sequence


def open_routes(
    routes: Sequence[str], down_since: Mapping[str, float], failover: float, now: float
) -> list[str]:
    """Returns the routes to try, in order.

    Those that are down stay first, so that their recovery is seen.
    """
    for number, route in enumerate(routes, 1):
        if route not in down_since or now - down_since[route] < failover:
            return list(routes[:number])
    return list(routes)
