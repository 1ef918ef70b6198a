"""What the api mind and the meter share to make a request smaller."""

from wakeful.domain.text import clip, size

LAST_STEP = (
    "[Today's budget is nearly spent, so this is your last step. Start nothing new. "
    "Report what you have found, and what is left undone.]"
)
CUT = "\n[The rest is cut to make room]"
# In bytes. A turn that goes on needs more of a result than one that is only to sum up.
LEAST_RESULT, LEAST_RESULT_AT_THE_END = 2000, 500
LEAST_CONTEXT = 2000


def halved(text: str) -> str:
    return clip(text, size(text) // 2) + CUT


def context_after_refusal(stated: int | None, known: int | None, sent: int) -> int:
    """Returns the context to fit to, after a request of about `sent` tokens was too large.

    If that should have fitted the stated size, the model counts more tokens than the estimate does.
    """
    believed = min(sent, known or sent)
    if stated and stated < believed:
        return max(LEAST_CONTEXT, stated)
    return max(LEAST_CONTEXT, believed * 2 // 3)
