# ruff: noqa: RUF001
"""What people type for a time, with model-labelled answers.

It is noon on Wednesday 10 June 2026 in Berlin. A `?` means that nothing may be set from the words.
"""

from datetime import datetime

import pytest

from tests.support.virtual import BERLIN, NOON
from wakeful.config.routines import JobSettings
from wakeful.config.settings import Settings
from wakeful.config.times.sentences import end_and_text, name_and_end, timing_and_text
from wakeful.config.times.when import parse_timing
from wakeful.config.times.words import OutOfReach, Unclear
from wakeful.policy.schedule import first_due, next_due

REMINDERS = """
in 20m tea | 06-10 12:20 | tea
in two hours tea | 06-10 14:00 | tea
in an hour and a half tea | 06-10 13:30 | tea
in 1 hour, 30 minutes tea | 06-10 13:30 | tea
in one and a half hours tea | 06-10 13:30 | tea
in 1½ hours tea | 06-10 13:30 | tea
in 1,5h Tee | 06-10 13:30 | Tee
in half an hour tea | 06-10 12:30 | tea
in a quarter of an hour tea | 06-10 12:15 | tea
in twenty-five minutes tea | 06-10 12:25 | tea
in a couple of hours tea | 06-10 14:00 | tea
in 1h30 tea | 06-10 13:30 | tea
45 minutes from now tea | 06-10 12:45 | tea
1h tea | 06-10 13:00 | tea
in 2 months renew | 08-10 12:00 | renew
in a year renew | 2027-06-10 12:00 | renew
in 3 days at 9am renew | 06-13 09:00 | renew
in 2 weeks' time renew | 06-24 12:00 | renew
in 1h 30 tea | ?
in 2 hours or so tea | ?
in a few minutes tea | ?
in 2 hours and a bit tea | ?
1h before the meeting print | ?
2 hours of study tomorrow at 9am | ?
tomorrow at 9 bins | 06-11 09:00 | bins
tomorrow at nine bins | 06-11 09:00 | bins
tomorrow at 2:30 dentist | ?
tomorrow at 2:30pm dentist | 06-11 14:30 | dentist
tomorrow at 02:30 eclipse | 06-11 02:30 | eclipse
today at 5 call | 06-10 17:00 | call
at 9 call | ?
7:30 in the evening pills | 06-10 19:30 | pills
at 7 in the morning run | 06-11 07:00 | run
tonight at 1am pills | 06-11 01:00 | pills
tonight at 12 pills | 06-11 00:00 | pills
tonight at 11:30 pills | 06-10 23:30 | pills
friday night at 1am taxi | 06-13 01:00 | taxi
at midnight pills | 06-11 00:00 | pills
friday at midnight submit | 06-13 00:00 | submit
tomorrow at noon eat | 06-11 12:00 | eat
tomorrow 12am deploy | 06-11 00:00 | deploy
tomorrow morning bins | 06-11 09:00 | bins
tomorrow afternoon at 3 bins | 06-11 15:00 | bins
tomorrow evening at 4 bins | 06-11 16:00 | bins
this evening bins | 06-10 18:00 | bins
tomorrow at half past nine bins | 06-11 09:30 | bins
quarter to 5pm leave | 06-10 16:45 | leave
tomorrow at 9 30 call | ?
tomorrow at 9 30 am call | 06-11 09:30 | call
tomorrow at 930 call | 06-11 09:30 | call
tomorrow at 8 dinner with Ann | ?
tomorrow after lunch call | ?
tomorrow call Ann at 5pm | ?
5pm to 6pm gym | ?
5pm or 6pm gym | ?
the day after tomorrow at 9am bins | 06-12 09:00 | bins
a week from tomorrow at 9am bins | 06-18 09:00 | bins
a week from tomorrow bins | 06-18 09:00 | bins
bins at 9am two weeks from Friday | 06-26 09:00 | bins
at 9am on Mon bins | 06-15 09:00 | bins
bins at 9am on Mon | 06-15 09:00 | bins
9am sat call mum | 06-13 09:00 | call mum
9am sat market | ?
next monday at 9am bins | 06-15 09:00 | bins
this friday at 5pm bins | 06-12 17:00 | bins
next friday at 5pm bins | ?
friday next week at 5pm bins | 06-19 17:00 | bins
next wednesday 9am bins | 06-17 09:00 | bins
wednesday 9am bins | 06-17 09:00 | bins
friday after next 9am bins | ?
9am tomorow bins | ?
9am bins tomorrow | ?
9am bins on the 15th | ?
9am rent end of the month | ?
at 9am on 25/02 tax | 2027-02-25 09:00 | tax
at 9am on 02/25 tax | 2027-02-25 09:00 | tax
at 9am on 03/04 tax | ?
07/07 9am tax | 07-07 09:00 | tax
03.04.2027 9:00 Steuer | 2027-04-03 09:00 | Steuer
25.6. 14:00 Steuer | 06-25 14:00 | Steuer
15.06 Steuer | ?
January 15, 2028 at 9am passport | 2028-01-15 09:00 | passport
15 Jan 2028 09:00 passport | 2028-01-15 09:00 | passport
on the 1st of July at 9am rent | 07-01 09:00 | rent
on the 5th at 9am rent | 07-05 09:00 | rent
Feb 29 9am leap | 2028-02-29 09:00 | leap
Friday, June 12 at 5pm party | 06-12 17:00 | party
Monday June 12 at 5pm party | ?
2026-07-01T08:00Z standup | 07-01 10:00 | standup
3pm ET call | 06-10 21:00 | call
call at 3pm EST | 06-10 21:00 | call
tomorrow 9am PT call | 06-11 18:00 | call
15:00 UTC call | 06-10 17:00 | call
17:00 GMT+3 call | 06-10 16:00 | call
3pm London time call | 06-10 16:00 | call
3pm New York time call | 06-10 21:00 | call
3pm IST call | ?
3pm NPT call | ?
3pm in Tokyo call | ?
3pm their time call | ?
3pm CT scan | 06-10 15:00 | CT scan
at 9am every day pills | 06-11 09:00, 06-12 09:00 | pills
pills at 9am every day | 06-11 09:00, 06-12 09:00 | pills
every morning at 7 pills | 06-11 07:00, 06-12 07:00 | pills
every evening at 7:30 pills | 06-10 19:30, 06-11 19:30 | pills
every other Friday bins | 06-12 09:00, 06-26 09:00 | bins
every 2 weeks on Tuesday at 6pm bins | 06-16 18:00, 06-30 18:00 | bins
every Mon and Thu at 8am gym | 06-11 08:00, 06-15 08:00 | gym
mon-fri 8:30 standup | 06-11 08:30, 06-12 08:30 | standup
weekends at 10am call | 06-13 10:00, 06-14 10:00 | call
every friday at midnight backup | 06-13 00:00, 06-20 00:00 | backup
every two hours drink | 06-10 14:00, 06-10 16:00 | drink
every 3 days at 8am water | 06-11 08:00, 06-14 08:00 | water
every day at 9am starting Monday pills | 06-15 09:00, 06-16 09:00 | pills
every month on the 1st at 9am rent | 07-01 09:00, 08-01 09:00 | rent
every year on March 3 card | 2027-03-03 09:00, 2028-03-03 09:00 | card
every month on the 31st rent | ?
every day at 9am until Friday pills | ?
every day at 9am except Sunday pills | ?
every day at 9am and 9pm pills | ?
every day at 3pm ET call | ?
every second Tuesday bins | ?
9am take pills every day | ?
tomorrow 9am weekly report | ?
5pm buy 2 eggs | 06-10 17:00 | buy 2 eggs
buy 2 eggs at 5pm | 06-10 17:00 | buy 2 eggs
17:00 call May | 06-10 17:00 | call May
call May at 5pm | 06-10 17:00 | call May
call May tomorrow at 9 | 06-11 09:00 | call May
8:15 take the 5 bus | 06-11 08:15 | take the 5 bus
take the 5 bus at 8am | 06-11 08:00 | take the 5 bus
take bus 5 at 8am | 06-11 08:00 | take bus 5
5pm prepare Monday's talk | 06-10 17:00 | prepare Monday's talk
prepare Monday’s talk tomorrow at 9 | 06-11 09:00 | prepare Monday’s talk
tomorrow 9am buy tickets for Friday | 06-11 09:00 | buy tickets for Friday
in 20m book a table for 7pm | 06-10 12:20 | book a table for 7pm
in 10 min 2 eggs | 06-10 12:10 | 2 eggs
5pm run for 2 hours | 06-10 17:00 | run for 2 hours
morning run at 7am | 06-11 07:00 | morning run
weekly report tomorrow at 9am | 06-11 09:00 | weekly report
tomorrow at 9am: do the laundry | 06-11 09:00 | do the laundry
buy tickets for Friday | ?
17:00 Müll rausbringen | 06-10 17:00 | Müll rausbringen
17:00 купить хлеб | 06-10 17:00 | купить хлеб
１７：３０ 买牛奶 | 06-10 17:30 | 买牛奶
١٧:٣٠ خبز | 06-10 17:30 | خبز
9.30 Uhr Zahnarzt | 06-11 09:30 | Zahnarzt
at 9h30 dentiste | 06-11 09:30 | dentiste
9h30 dentiste | ?
18h appeler maman | ?
9h dentiste | ?
8h check la voiture | ?
08h call Ann | ?
6h tea | 06-10 18:00 | tea
8h take the pill | 06-10 20:00 | take the pill
12h, check on it | 06-11 00:00 | check on it
23h renew the ticket | 06-11 11:00 | renew the ticket
morgen um 9 Müll | ?
9:00 morgen Müll | ?
9:00 Müll übermorgen | ?
9:00 am Montag Müll | ?
8:00 abends Tabletten | ?
9:00 Fr Müll | ?
9:00 Do Müll | ?
Müll morgen 9:00 | ?
Freitag Müll rausbringen 9:00 | ?
明天9点 | ?
9:00 明天倒垃圾 | ?
9:00 来週の月曜 ゴミ | ?
내일 9:00 회의 | ?
9:00 manana basura | ?
8:00 de la tarde cena | ?
9:00 le 25 février impôts | ?
9:00 в пятницу мусор | ?
9:00 maanantaina roskat | ?
9:00 kesho takataka | ?
9:00 ngày mai đổ rác | ?
9:00 कल कचरा | ?
9:00 ביום שישי זבל | ?
2h y media horno | ?
14:00 tous les lundis réunion | ?
14:00 llamar a mamá el 3 de julio | ?
14:00 in drei Tagen Paket | ?
at 3pm review PR #412 | 06-10 15:00 | review PR #412
3pm tmoz bins | 06-11 15:00 | bins
3pm 2moro bins | 06-11 15:00 | bins
at 9am dialy pills | ?
at 9am pills dialy | ?
at 9am weekley report | ?
at 9am wkly report | ?
at 9am montly rent | ?
at 9am tmrrw rent | ?
daily 9am pills for a week | ?
daily 8am pack for the day | 06-11 08:00, 06-12 08:00 | pack for the day
at 6pm evry day walk | ?
at 6pm walk evrey day | ?
at 6pm nxt week walk | ?
at 6pm walk on firday please | ?
at 6pm wensday walk | ?
at 3pm Eastren call | ?
at 3pm Pacfic call | ?
at 17:00 Christmas Eve buy wine | ?
at 17:00 buy wine New Year's Eve | ?
at 17:00 Halloween buy sweets | ?
at 17:00 Christmas shopping | 06-10 17:00 | Christmas shopping
at 17:00 buy wine for Christmas Eve | 06-10 17:00 | buy wine for Christmas Eve
daily 9am pills for 10 days | ?
daily 9am pills for the next two weeks | ?
every Monday 9am bins until August | ?
every day at 9am pills except Sundays | ?
every 10 minutes stir for an hour | ?
daily 9am run for 30 minutes | 06-11 09:00, 06-12 09:00 | run for 30 minutes
at 5pm book a hotel for 3 days | 06-10 17:00 | book a hotel for 3 days
at 5pm buy dairy | 06-10 17:00 | buy dairy
at 5pm dairy delivery | 06-10 17:00 | dairy delivery
at 5pm call Mandy | 06-10 17:00 | call Mandy
call Daisy at 5pm | 06-10 17:00 | call Daisy
at 5pm dial in | 06-10 17:00 | dial in
at 5pm house viewing | 06-10 17:00 | house viewing
"""
SLEEPS = """
two hours | 06-10 14:00 |
meeting for 2h | 06-10 14:00 | meeting
for an hour and a half, deep work | 06-10 13:30 | deep work
1 hour, 30 minutes | 06-10 13:30 |
dentist until 3pm | 06-10 15:00 | dentist
until tomorrow morning | 06-11 09:00 |
till Monday 8am holiday | 06-15 08:00 | holiday
until 11:30 | 06-11 11:30 |
２ｈ | 06-10 14:00 |
deep work | never | deep work
Besprechung | never | Besprechung
dos horas | ?
bis morgen | ?
hasta las cinco | ?
два часа | ?
两小时 | ?
2 Stunden | ?
een uurtje | ?
all afternoon | ?
tomorrow | ?
a few hours | ?
until lunch | ?
all day | ?
next week | ?
for the next hour | 06-10 13:00 |
all hands | never | all hands
2h until 5pm | ?
from 2pm for 1h | ?
for 2h tomorrow | ?
"""
SNOOZES = """
ci two hours | 06-10 14:00 | ci
ci for an hour and a half | 06-10 13:30 | ci
web 1 20 minutes | 06-10 12:20 | web 1
ci until tomorrow 9am | 06-11 09:00 | ci
daily-backup 1d | 06-11 12:00 | daily-backup
disk full | never | disk full
ci dos horas | ?
ci tomorrow | ?
ci 1h 30 | ?
2h ci | ?
db all day | ?
db next week | ?
db rest of the day | ?
db forever | ?
db for now | ?
db another 2h | ?
db tomorow | ?
tmrw | ?
forever | ?
until lunch | ?
daily 2h | 06-10 14:00 | daily
waiting for disk 2h | 06-10 14:00 | waiting for disk
10.0.0.1 | never | 10.0.0.1
db | never | db
"""


def rows(table):
    return [[cell.strip() for cell in line.split("|")] for line in table.strip().splitlines()]


def shown(at):
    if at is None:
        return "never"
    return f"{datetime.fromtimestamp(at, BERLIN):%Y-%m-%d %H:%M}".removeprefix("2026-")


def first_times(timing, now=NOON):
    job = JobSettings(**timing, message="x")
    first = first_due(job, BERLIN, now)
    second, _ = next_due(job, BERLIN, first, first)
    return ", ".join(shown(at) for at in (first, second) if at)


def reminder(typed):
    timing, text = timing_and_text(typed, BERLIN, NOON)
    return [first_times(timing.settings), text]


def sleep(typed):
    end, reason = end_and_text(typed, BERLIN, NOON)
    return [shown(end), reason]


def snooze(typed):
    name, end = name_and_end(typed, BERLIN, NOON)
    return [shown(end), name]


def answer(read, typed):
    try:
        return read(typed)
    except Unclear:
        return ["?"]


@pytest.mark.parametrize(
    ("read", "table"),
    [(reminder, REMINDERS), (sleep, SLEEPS), (snooze, SNOOZES)],
    ids=["remind", "sleep", "snooze"],
)
def test_all_of_a_time_is_read_or_none_of_it(read, table):
    wanted = {typed: cells for typed, *cells in rows(table)}
    assert {typed: answer(read, typed) for typed in wanted} == wanted


@pytest.mark.parametrize("typed", ["today 9am x", "Feb 30 9am x", "in 11 years x"])
def test_a_time_that_cannot_come_is_refused_and_not_called_unclear(typed):
    with pytest.raises(OutOfReach):
        reminder(typed)


@pytest.mark.parametrize(
    ("now", "typed", "wanted"),
    [
        ("2026-06-11 00:20", "tonight at 1am x", "06-11 01:00"),
        ("2026-06-10 18:00", "at 7:30 x", "?"),
        ("2026-06-10 22:00", "at 7 x", "06-11 07:00"),
        ("2026-06-10 22:00", "every 3 days at 5 x", "?"),
        ("2026-06-14 12:00", "next monday 9am x", "?"),
        ("2026-10-22 12:00", "in a week x", "10-29 12:00"),
        ("2026-10-14 12:00", "every other Friday x", "10-16 09:00, 10-30 09:00"),
        ("2026-01-31 12:00", "in a month x", "02-28 12:00"),
    ],
)
def test_the_same_words_at_other_times_of_the_day_and_year(now, typed, wanted):
    now = datetime.fromisoformat(now).replace(tzinfo=BERLIN).timestamp()

    def read(typed):
        return [first_times(timing_and_text(typed, BERLIN, now)[0].settings, now)]

    assert answer(read, typed) == [wanted]


@pytest.mark.parametrize(
    ("at", "every", "wanted"),
    [
        ("2026-06-16T09:00:00+02:00", "2w", "06-16 09:00, 06-30 09:00"),
        ("Tuesday 9am", "other Tuesday", "06-16 09:00, 06-30 09:00"),
        ("every other Tuesday at 9am", "", "06-16 09:00, 06-30 09:00"),
        ("2026-07-06 09:00", "Monday", "07-06 09:00, 07-13 09:00"),
        ("17:00", "2h", "06-10 17:00, 06-10 19:00"),
        ("20m", "2h", "06-10 12:20, 06-10 14:20"),
        ("July 1 9am", "month", "07-01 09:00, 08-01 09:00"),
    ],
)
def test_a_tool_starts_at_the_time_and_then_repeats(at, every, wanted):
    assert first_times(parse_timing(at, every, BERLIN, NOON).settings) == wanted


@pytest.mark.parametrize(
    ("timing", "wanted"),
    [
        ({"at": "2026-01-06 09:00", "every": "two weeks"}, "06-23 09:00, 07-07 09:00"),
        ({"at": "2026-10-24 09:00", "every": "1d"}, "10-24 09:00, 10-25 09:00"),
        ({"at": "January 15, 2028 at 9am"}, "2028-01-15 09:00"),
        ({"at": "2026-07-01 3pm ET"}, "07-01 21:00"),
    ],
)
def test_a_job_in_the_settings(timing, wanted):
    assert first_times(timing) == wanted


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("GMT+2", "Etc/GMT-2"),
        ("UTC-05:00", "Etc/GMT+5"),
        ("PST", "America/Los_Angeles"),
        ("Pacific Standard Time", "America/Los_Angeles"),
        ("Mumbai", "Asia/Kolkata"),
        ("Asia/Mumbai", "Asia/Kolkata"),
        ("São Paulo", "America/Sao_Paulo"),
        ("America/New York", "America/New_York"),
        ("IST", None),
        ("UTC+5:30", None),
        ("Parma", None),
        ("Europe/Bern", None),
    ],
)
def test_a_wrong_zone_is_answered_with_the_right_one_or_none(typed, meant):
    with pytest.raises(ValueError, match="is not a time zone") as error:
        Settings(timezone=typed)
    assert (f'try "{meant}"' if meant else "give the Region/City") in str(error.value)
