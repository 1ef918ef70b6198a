"""How real hosts charge, count and store."""

from tests.support.model import Answer, error


def reporting(text="ok", calls=(), tokens=(1000, 50), **usage):
    """An answer with more in its usage, such as a cost."""

    def rewrite(body, _):
        return body | {"usage": body["usage"] | usage}

    return Answer(text, list(calls), usage=tokens, rewrite=rewrite)


class Router:
    """OpenRouter on a bad day: it takes the dearest route allowed, and the model runs on."""

    def __init__(self, *routes):
        self.routes = sorted(routes, reverse=True)
        """Each is USD per million prompt and completion tokens, and USD for the request."""
        self.charged = []

    def __call__(self, request):
        most = request.body.get("provider", {}).get("max_price", {})
        for route in self.routes:
            named = zip(("prompt", "completion", "request"), route, strict=True)
            if all(usd <= most.get(name, usd) for name, usd in named):
                tokens = (request.size // 3, request.limit)
                cost = (tokens[0] * route[0] + tokens[1] * route[1]) / 1e6 + route[2]
                self.charged.append(cost)
                return reporting(tokens=tokens, cost=cost)
        return error(404, "No endpoints found that satisfy the max price for this request")


def refuses_store(request):
    """Gemini's server knows only some of OpenAI's fields."""
    if "store" in request.body:
        return error(400, 'Invalid JSON payload received. Unknown name "store": Cannot find field.')
    return None


def reasoned(answer):
    """Puts a reasoning item of the Responses API before the answer."""

    def rewrite(body, _):
        item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
        return body | {"output": [item, *body["output"]]}

    answer.rewrite = rewrite
    return answer


def forgets_unstored(request):
    """OpenAI cannot look up by its id an item that it was told not to store."""
    for item in request.messages:
        bare = item.get("type") == "reasoning" and not item.get("encrypted_content")
        if request.body.get("store") is False and (bare or item.get("type") == "item_reference"):
            return error(404, "Items are not persisted when `store` is set to false.")
    return None
