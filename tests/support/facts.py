"""Facts and later questions about them, written by a model before recall was first run on them."""

import random

CASES = [
    ("My daughter Mia is allergic to cashews.", "Which allergy should I tell the school about?"),
    ("I parked the car on level 4, bay 112 at the airport.", "where did I park?"),
    ("The wifi password at the cabin is blue-heron-42", "What's the cabin's wifi?"),
    ("Btw our landlord is called Mr Okafor, rent goes out on the 3rd", "When do we pay rent?"),
    ("Meine Schwester Jana hat am 14. März Geburtstag.", "Wann ist Janas Geburtstag?"),
    ("我的护照放在书房第二个抽屉里。", "护照在哪里？"),
    ("猫の名前はモチで、毎朝薬を飲ませています。", "うちの猫の名前は何だっけ？"),
    ("ฉันแพ้กุ้งมาก ห้ามสั่งเด็ดขาด", "ฉันแพ้อะไรนะ"),
    ("Мой стоматолог принимает по четвергам на Тверской.", "Когда можно к стоматологу?"),
    (
        "We decided to use Postgres for the billing service, not Mongo.",
        "Which database did we pick for billing?",
    ),
]
_THINGS = (
    *("the car", "the school", "the airport", "the service", "my sister", "the database", "dinner"),
    *("the weather", "the meeting", "the cabin", "a password manager", "the report", "the train"),
    *("my daughter", "the garden"),
)
_FORMS = (
    "Can you check {} before {}?",
    "I think {} matters more than {} today.",
    "Remind me about {} after {}.",
    "What should I tell {} about {}?",
    "We should pay for {} and pick {} later.",
    "Wann ist {} oder {} dran?",
    "今天{}在哪里，{}怎么样",
)


def chatter(seed):
    """Endless talk that uses many of the facts' own words."""
    dice = random.Random(seed)
    while True:
        yield f"{dice.choice(_FORMS).format(*dice.sample(_THINGS, 2))} ({dice.randrange(10**4)})"
