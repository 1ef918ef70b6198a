"""The number that a limit judges, as shops and programs write it. The cases are model-labelled.

A number is the right reading. A text is part of the message that refuses to read one.
"""

import json

import pytest

from tests.support.virtual import HOUR
from wakeful.checks.numbers import Source, number_in
from wakeful.checks.prices import number_on
from wakeful.config.routines import CheckSettings
from wakeful.domain.errors import BadInput

PARTS = [
    ("<del>$399</del> <ins>$279</ins>", 279),
    ('<span style="text-decoration: line-through">399 €</span> 279 €', 279),
    ('<span class="old-price">$399</span><span>$279</span>', 279),
    ('<span hidden>$1</span><i style="display:none">$2</i>$279', 279),
    ("<s>$399</s> Sold out", "no number"),
    ("$279<sup>99</sup>", 279.99),
    ("<sup>$</sup>1,279<sup>.99</sup>", 1279.99),
    ("1.299<sup>99</sup> €", 1299.99),
    ("279<sup>€99</sup>", 279.99),
    ("$279<sup>1</sup>", 279),
    ("$279⁹⁹", 279.99),
    ('<b>$</b><b>279</b><b class="price-fraction">99</b>', 279.99),
    ('<i class="offscreen">$279.99</i><i>$<b>279<b>.</b></b><b>99</b></i>', 279.99),
    ("<b>$279</b><b>99</b>", "split over elements"),
    ("-20% $379", 379),
    ("Save $20 $379", 379),
    ("Was $399, now $279", 279),
    ("Was $399", "former"),
    ("$279 + $5.99 shipping", 279),
    ("2,49 € (4,98 €/kg)", 2.49),
    ("2 for $5", 5),
    ("4.5 stars (1,203 reviews) $59.99", 59.99),
    ("Phone 15 128GB $799", 799),
    ("WH-1000XM5 - £249", 249),
    ("Phone 15 799 €", "one number or two"),
    ("$279 128 GB", "one number or two"),
    ("$399 $279", "2 different prices"),
    ("$10-20", "range"),
    ("10 \u2013 20 €", "range"),
    ("₹1,29,999", 129999),
    ("Rs.499/-", 499),
    ("CHF 1\u2019299.00", 1299),
    ("Fr. 1'299.\u2013", 1299),
    ("1.299,- €", 1299),
    ("1&#8239;299,99&nbsp;€", 1299.99),
    ("Prix 1 299 €", 1299),
    ("1.299 €", "thousands or a fraction"),
    ("1,799 €", "thousands or a fraction"),
    ("12,34,5", "no known way"),
    (".5", 0.5),
    ("\u22123,5 °C", -3.5),
    ("-$1,200.50", -1200.5),
    ("($5.00)", "negative"),
    ("$1.2M", 1_200_000),
    ("1.5M", "unit or a multiple"),
    ("99¢", 0.99),
    ("4.5 out of 5", 4.5),
    ("3 new, 12 open", "2 different numbers"),
    ("$279 99", "could be cents"),
    ("$399 now 279.00", "2 different"),
    ("Sold out. Free delivery over £50", "charge for delivery"),
    ('<b class="priceOld">59,99 €</b><b class="priceNew">39,99 €</b>', 39.99),
]
DF = "Filesystem 1K-blocks Used Available Use% Mounted on\n/dev/sda1  50G  20G  28G  42% /\n"
OUTPUTS = [
    ("87%", 87),
    ("load 0.5", 0.5),
    ("Use%\n 87%", 87),
    (DF, 42),
    (f"{DF}tmpfs  2.0G  0  2.0G  0% /run", "several disks"),
    ("0.52 0.58 0.59 1/389 12345", 0.52),
    ("2027-01-02 10:15:00 eth0 temp=-4.5", -4.5),
    ("\x1b[31m93%\x1b[0m", 93),
    ("512M\t/var/log", 512),
    ("-20% $379", 379),
    ("Phone 15 $799", "another number before"),
    ("1.5E-3", 0.0015),
    ("08:45:01 up 12 days, 2 users, load average: 0.15", "different numbers"),
    ("Package id 0: +61.0°C", "different numbers"),
]


def check(read, wanted):
    if isinstance(wanted, str):
        with pytest.raises(BadInput, match=wanted):
            read()
    else:
        assert read() == wanted


@pytest.mark.parametrize(("html", "wanted"), PARTS)
def test_a_part_of_a_page(html, wanted):
    check(lambda: number_on(f"<div id=it>{html}</div>", "#it", False)[0], wanted)


@pytest.mark.parametrize(("output", "wanted"), OUTPUTS)
def test_a_commands_output(output, wanted):
    check(lambda: number_in(output, Source.OUTPUT), wanted)


def offers(*given):
    product = {"@graph": [{"@type": "Product", "name": "Phone 15", "offers": list(given)}]}
    return f'<script type="application/ld+json">{json.dumps(product)}</script>'


FORMER = {"price": 899, "priceType": "https://schema.org/StrikethroughPrice"}
META = '<meta property="product:price:amount" content="799.00">'


@pytest.mark.parametrize(
    ("head", "wanted"),
    [
        ("", "no price; give `select`"),
        (META, 799),
        ('<span itemprop="price" content="799">from 33 a month</span>', 799),
        (META + offers({"price": "799", "priceSpecification": FORMER}), 799),
        (META + offers({"price": 749}), "2 different prices"),
        (offers({"lowPrice": 799, "highPrice": 999}), "2 different prices"),
        (offers({"price": "0.00"}), "no price"),
    ],
)
def test_a_whole_page_is_read_by_the_one_price_that_it_declares(head, wanted):
    check(lambda: number_on(f"<title>Phone 15</title>{head}<p>$5 off", None, False)[0], wanted)


def test_a_match_within_a_struck_out_or_hidden_element_does_not_count():
    page = "<del><b>$399</b></del><p hidden><b>$1</b></p><ins><b>$279</b></ins>"
    assert number_on(page, "b", False) == (279, "$279")
    check(lambda: number_on(page, "del b", False), "struck out")


def test_a_check_judges_the_right_number_or_is_broken(world):
    def read(page, **settings):
        world.web.pages["shop.example"] = page
        wanted = CheckSettings(url="https://shop.example", below=300, **settings)
        return world.loop.run_until_complete(world.agent.prober.read(wanted))

    world.start()
    page = "<title>Phone 15</title><p><del>$399</del> $279<sup>99</sup>"
    assert read(page, select="p").text == "$279.99, which is below 300"
    assert read(page).broken
    assert read("42").text == "42, which is below 300"
    assert read({"price": "-20% $379"}, json_path="price").text == "-20% $379"
    assert not read({"price": 1.299}, json_path="price").broken
    assert "2 different numbers" in read({"id": 15, "price": 799}).text


SHOP = "https://shop.example"
NO_PRICES = [
    "Currently unavailable. Back in 2 weeks",
    "Only 3 left!",
    "Price: see cart (20% off)",
    "Save $50",
    "$0.00",
]


def show(world, text):
    world.web.pages["shop.example"] = f'<b class="price stock balance">{text}</b>'


@pytest.mark.parametrize("text", [*NO_PRICES, "3", "$25/month"])
def test_a_watch_of_money_takes_no_other_number_and_still_tells_of_the_drop(world, text):
    show(world.start(), "$349")
    world.use("watch", kind="url", target=SHOP, select="b", below=300, every="1h")
    # A failure is told once two more tries have failed.
    world.run(5 * 60)
    for now in (text, "$279"):
        show(world, now)
        world.run(HOUR)
    gone, drop = world.telegram.texts[2:]
    assert "it shows" in gone and "which is below" not in gone
    assert drop.endswith("$279, which is below 300")


def test_a_configured_check_tells_of_a_drop_after_the_price_was_gone(world):
    show(world, "$349")
    price = {"url": SHOP, "select": "b", "below": 300, "every": "1h", "level": "urgent"}
    world.start(checks={"price": price}, mind=None, quiet={"hours": "off"}).run(60)
    for now in ("Only 3 left!", "$279"):
        show(world, now)
        world.run(HOUR)
    assert "$279, which is below 300" in world.telegram.texts[-1]


def test_a_part_named_price_needs_one_at_once_and_other_parts_do_not(world):
    def read(text, select):
        show(world, text)
        wanted = CheckSettings(url=SHOP, select=select, below=300)
        return world.loop.run_until_complete(world.agent.prober.read(wanted))

    world.start()
    assert all(read(text, ".price").broken for text in NO_PRICES)
    assert not any(read(text, ".price").broken for text in ("279", "KSh 279", "$9/month"))
    assert not any(read(text, ".stock").broken for text in ("Only 3 left!", "20%", "Save $50", "0"))
    assert read("$0.00", ".balance").text == "$0.00, which is below 300"
    show(world, "Only 3 left!")
    world.use("watch", kind="url", target=SHOP, select=".price", below=300)
    assert 'Now: "Only 3 left!" (it shows a count' in world.telegram.texts[-1]


@pytest.mark.parametrize(("before", "after"), [("412M", "1.2G"), ("412 MiB", "1.2 GiB")])
def test_a_size_that_changes_its_unit_does_not_pass_for_a_small_one(world, before, after):
    size = {"run": "cat size", "above": 500, "every": "1h", "level": "urgent"}
    world.home.mkdir(exist_ok=True)
    (world.home / "size").write_text(f"{before}\t/var/log")
    world.start(checks={"logs": size}, mind=None).run(60)
    assert not world.telegram.texts
    (world.home / "size").write_text(f"{after}\t/var/log")
    world.run(HOUR)
    assert "it shows a size in G, where it had a size in M" in world.telegram.texts[-1]
